; Compiles a kernel, runs it on the best device, and stores the result on an atom.
(use-modules (opencog) (opencog opencl))

(define device (opencl-open "scale.cl" "
  kernel void scale(global float *out, global const float *x, float factor) {
      size_t i = get_global_id(0);
      out[i] = factor * x[i];
  }"))

(define job (opencl-call device "scale" (opencl-output 3) (opencl-vector 'f32 '(1 2 3)) 10))
(cog-set-value! (Concept "cat") (Predicate "weights") (opencl-result job))

(format (current-error-port) "device: ~A\n" (assq-ref (opencl-device device) 'name))
(display (cog-value (Concept "cat") (Predicate "weights")))
