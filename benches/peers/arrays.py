"""The peers of arrays and transfers."""

from importlib import import_module
from typing import Any

from timing import Action, library, report

ROWS, COLUMNS = 1 << 13, 1 << 14

# PyOpenCL's arrays cannot sum along an axis, so it gets the kernels that a user would write.
SUMS = """
kernel void columns(global double *out, global const double *x, ulong rows, ulong columns) {
    double sum = 0;
    for (ulong row = 0; row < rows; row++) sum += x[row * columns + get_global_id(0)];
    out[get_global_id(0)] = sum;
}
kernel void rows(global double *out, global const double *x, ulong rows, ulong columns) {
    local double sums[256];
    const uint item = get_local_id(0);
    double sum = 0;
    for (ulong at = item; at < columns; at += 256) sum += x[get_group_id(0) * columns + at];
    sums[item] = sum;
    for (uint reach = 128; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < reach) sums[item] += sums[item + reach];
    }
    if (item == 0) out[get_group_id(0)] = sums[0];
}"""


def report_all(peer: str, cases: dict[str, Action], wait: Action) -> None:
    for work, action in cases.items():
        report(work, peer, [action], 200 if work.startswith("256") else 1, wait, 3 if "load" in work else 41)


def pyopencl(numpy: Any, host: Any) -> None:
    cl, arrays, tools = library("pyopencl", "PyOpenCL"), import_module("pyopencl.array"), import_module("pyopencl.tools")
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    context = cl.Context([next(it for it in devices if it.type & cl.device_type.GPU)])
    queue = cl.CommandQueue(context)
    pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
    a, b, x, y = (arrays.to_device(queue, it, pool) for it in [host] * 2 + [host[0, :256]] * 2)
    sums = {it.function_name: it for it in cl.Program(context, SUMS).build().all_kernels()}
    out = arrays.empty(queue, COLUMNS, numpy.float64)
    operands = (out.data, a.data, numpy.uint64(ROWS), numpy.uint64(COLUMNS))
    cases: dict[str, Action] = {
        "add": lambda: a + b,
        "dot": lambda: arrays.dot(a, b),
        "sum along axis 0": lambda: sums["columns"](queue, (COLUMNS,), (64,), *operands),
        "sum along axis 1": lambda: sums["rows"](queue, (ROWS * 256,), (256,), *operands),
        "256 elements, calls in a row": lambda: x + y,
        "Upload, ordinary memory": lambda: a.set(host),
        "Download, ordinary memory": lambda: a.get(ary=host),
    }
    report_all("PyOpenCL", cases, queue.finish)


def cupy(host: Any) -> None:
    cp = library("cupy", "CuPy")
    a, b, x, y = (cp.asarray(it) for it in [host] * 2 + [host[0, :256]] * 2)
    cases: dict[str, Action] = {
        "add": lambda: a + b,
        "dot": lambda: cp.vdot(a, b),
        "sum along axis 0": lambda: a.sum(axis=0),
        "sum along axis 1": lambda: a.sum(axis=1),
        "256 elements, calls in a row": lambda: x + y,
        "Upload, ordinary memory": lambda: a.set(host),
        "Download, ordinary memory": lambda: a.get(out=host),
    }
    report_all("CuPy", cases, cp.cuda.get_current_stream().synchronize)


def main() -> None:
    numpy = import_module("numpy")
    host = numpy.full((ROWS, COLUMNS), 1.5)
    pyopencl(numpy, host)
    cupy(host)


if __name__ == "__main__":
    main()
