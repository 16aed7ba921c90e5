#!/usr/bin/env python3
"""Measure PyOpenCL and CuPy on the work of the array benchmark. Needs an NVIDIA GPU."""

import statistics
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

ROWS, COLUMNS = 1 << 13, 1 << 14

Action = Callable[[], object]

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


def report(name: str, cases: dict[str, Action], wait: Action) -> None:
    """Print the median microseconds of each case."""
    for title, action in cases.items():
        times = 200 if title.startswith("256") else 1
        samples = []
        for _ in range(5 if "load" in title else 41):
            start = time.perf_counter()
            for _ in range(times):
                action()
            wait()
            samples.append((time.perf_counter() - start) * 1e6 / times)
        print(f"{name:18} {title:28} {statistics.median(samples):11.1f} µs")


def pyopencl(numpy: Any, host: Any) -> None:
    cl, arrays, tools = (import_module(f"pyopencl{part}") for part in ("", ".array", ".tools"))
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
        "upload 1 GiB": lambda: a.set(host),
        "download 1 GiB": lambda: a.get(ary=host),
    }
    report(f"PyOpenCL {cl.VERSION_TEXT}", cases, queue.finish)


def cupy(host: Any) -> None:
    cp = import_module("cupy")
    a, b, x, y = (cp.asarray(it) for it in [host] * 2 + [host[0, :256]] * 2)
    cases: dict[str, Action] = {
        "add": lambda: a + b,
        "dot": lambda: cp.vdot(a, b),
        "sum along axis 0": lambda: a.sum(axis=0),
        "sum along axis 1": lambda: a.sum(axis=1),
        "256 elements, calls in a row": lambda: x + y,
        "upload 1 GiB": lambda: a.set(host),
        "download 1 GiB": lambda: a.get(out=host),
    }
    report(f"CuPy {cp.__version__}", cases, cp.cuda.get_current_stream().synchronize)


def main() -> None:
    numpy = import_module("numpy")
    host = numpy.full((ROWS, COLUMNS), 1.5)
    pyopencl(numpy, host)
    cupy(host)


if __name__ == "__main__":
    main()
