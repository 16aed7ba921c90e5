; Runs every kind of generated kernel, at lengths with part of a pack, of a tile and of a group.
(use-modules (opencog) (opencog exec) (opencog opencl))

(define (computed name formula)
  (cog-await (cog-execute! (SetValue (Anchor "data") (Predicate name) formula)))
  (FloatValueOf (Anchor "data") (Predicate name)))

(define (run-all type len)
  (let* ((x (computed "x" (RandomVector (Type type) (Number len) (Number 1))))
         (short (computed "short" (Range (Type type) (Number (quotient len 2)))))
         (small (BoolLessThan x (Number 0.5))))
    (for-each (lambda (formula) (cog-value->list (cog-execute! formula)))
              (list (Plus (Pow x (Number 3)) short) small (ElementOf short x) (Min x short)
                    (Accumulate (Times x x)) (MinElement x) (ArgMax x) (RunningSum x)
                    (Decimate small x) (Convert (Type 'OpenclFloat32Value) short)))))

(for-each (lambda (len) (run-all 'FloatValue len)) '(5 4611))
(for-each (lambda (len) (run-all 'Float32Value len)) '(67 8707))
(for-each
  (lambda (rows columns)
    (let ((matrix (Plus (Reshape (Number rows 1) (Range (Number rows))) (Range (Number columns)))))
      (for-each (lambda (axis reduction) (cog-value->list (cog-execute! (AlongAxis (Number axis) (reduction matrix)))))
                '(0 1 0 1) (list Accumulate Accumulate ArgMin ArgMin))))
  '(5 4100) '(70 3))
(cog-value->list
  (cog-execute! (Convert (Type 'OpenclInt32Value) (computed "whole" (Range (Number 300))))))
