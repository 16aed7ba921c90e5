//! The kernels that the tests run, and sole use of the device, whose counters are shared.

use std::sync::LazyLock;

use atomese_opencl_values::{Array, Counters, Device, DeviceKind, Kernel, Program};
use parking_lot::{Mutex, MutexGuard};

pub const SOURCE: &str = "
#define AT get_global_id(0)
kernel void add(global long *out, global const long *a, global const long *b)
{ out[AT] = a[AT] + b[AT]; }
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void add_doubles(global double *out, global const double *a, global const double *b)
{ out[AT] = a[AT] + b[AT]; }
kernel void scalars(global double *out, char a, uchar b, short c, ushort d, int e, uint f,
                    long g, ulong h, float i, double j)
{ out[0] = a; out[1] = b; out[2] = c; out[3] = d; out[4] = e; out[5] = f;
  out[6] = g - 9007199254740000L; out[7] = ~h; out[8] = i; out[9] = j; }
#endif
kernel void reverse_groups(global int *out, global const int *x, local int *scratch)
{ scratch[get_local_id(0)] = x[AT]; barrier(CLK_LOCAL_MEM_FENCE);
  out[AT] = scratch[get_local_size(0) - 1 - get_local_id(0)]; }
kernel void grid(global uint *out)
{ out[get_global_id(1) * get_global_size(0) + AT] = 10 * get_global_id(1) + AT; }
kernel __attribute__((reqd_work_group_size(4, 1, 1))) void fours(global uint *out)
{ out[AT] = get_group_id(0); }
kernel void lanes(global float *out, global const float4 *x) { out[AT] = x[AT].x + x[AT].w; }
kernel void churn(global ulong *cell, ulong rounds)
{ ulong x = cell[0]; while (rounds--) x = (x ^ (x >> 7)) * 6364136223846793005UL + 1; cell[0] = x; }
";

static PROGRAM: LazyLock<Program> =
    LazyLock::new(|| Program::from_source(Device::best().unwrap(), "tests.cl", SOURCE).unwrap());

pub struct Fixture {
    pub device: Device,
    seen: Counters,
    _alone: MutexGuard<'static, ()>,
}

impl Fixture {
    pub fn new() -> Self {
        static ALONE: Mutex<()> = Mutex::new(());
        let _alone = ALONE.lock();
        let device = PROGRAM.device();
        Self {
            device,
            seen: device.counters(),
            _alone,
        }
    }

    pub fn kernel(&self, name: &str) -> &'static Kernel {
        PROGRAM.kernel(name).unwrap()
    }

    /// The work since the last call.
    pub fn work(&mut self) -> Counters {
        let earlier = std::mem::replace(&mut self.seen, self.device.counters());
        self.seen - earlier
    }

    /// The uploads, launches and downloads since the last call.
    pub fn traffic(&mut self) -> [u64; 3] {
        let work = self.work();
        [work.uploads, work.launches, work.downloads]
    }

    pub fn add(&self, out: &Array, a: &Array, b: &Array) {
        self.kernel("add")
            .call([out.into(), a.into(), b.into()])
            .unwrap();
    }
}

pub fn longs(array: &Array) -> Vec<i64> {
    array.read().unwrap().to_vec()
}

pub fn doubles(array: &Array) -> Vec<f64> {
    array.read().unwrap().to_vec()
}

/// Rounds of `churn` that take about a second.
pub fn long_rounds(device: Device) -> u64 {
    if device.info().kind == DeviceKind::Cpu {
        600_000_000
    } else {
        50_000_000
    }
}
