//! The CPU back end. A kernel is interpreted over blocks that fit the first-level cache, each step
//! as one SIMD loop, and shares of the range go to all cores.
//!
//! Shares and blocks have fixed sizes, so a result's bits depend neither on the number of cores
//! nor on the width of their registers.

mod along;
mod lanes;
mod library;
mod reduce;
mod worker;

use std::ops::Range;

use rayon::prelude::*;

pub(super) use self::library::Cpu;

use self::lanes::{Lane, Real};
use self::worker::{Plan, Worker};
use super::Element;
use super::backend::{Data, Finish, Launch};
use crate::error::{Error, Result};
use crate::session::{Session, WaitError};

/// The positions that one core takes at a time.
const SHARE: usize = 1 << 15;

pub(super) fn run(launch: &Launch<'_>, session: Option<&Session>) -> Result<Data> {
    let job = Job {
        plan: Plan::new(launch),
        len: launch.len,
        session,
    };
    let element = launch.kernel.steps[launch.kernel.result].element;
    match (launch.kernel.finish, element) {
        (Finish::Reduce(reduction), Element::F32) => reduce::reduce::<f32>(&job, reduction),
        (Finish::Reduce(reduction), _) => reduce::reduce::<f64>(&job, reduction),
        (
            Finish::Along {
                reduction,
                argument,
            },
            _,
        ) => {
            let sizes = [argument, argument + 1].map(|at| launch.arguments[at] as usize);
            let reduce = if element == Element::F32 {
                along::reduce::<f32>
            } else {
                along::reduce::<f64>
            };
            reduce(&job, launch, reduction, sizes)
        }
        (Finish::RunningSum, Element::F32) => job.running_sum::<f32>(),
        (Finish::RunningSum, _) => job.running_sum::<f64>(),
        (Finish::Store, _) => lanes::with_lane!(element, T => job.store::<T>(|_| ()).map(T::wrap)),
        (Finish::Keep { mask }, _) => lanes::with_lane!(element, T => job.keep::<T>(mask)),
    }
}

struct Job<'a> {
    plan: Plan<'a>,
    len: usize,
    session: Option<&'a Session>,
}

impl Job<'_> {
    /// Calls `work` for each share, with what `extras` has for it, and lists the results in order.
    fn each_share<E: Send, R: Send>(
        &self,
        extras: impl Iterator<Item = E>,
        work: impl Fn(&mut Worker<'_>, Range<usize>, E) -> R + Sync,
    ) -> Result<Vec<R>> {
        let shares = (0..self.len).step_by(SHARE).zip(extras);
        let work = |worker: &mut Worker<'_>, (start, extra): (usize, E)| {
            if self.session.is_some_and(Session::is_interrupted) {
                return Err(WaitError::Interrupted.into());
            }
            Ok(work(worker, start..self.len.min(start + SHARE), extra))
        };
        if self.len < 2 * SHARE {
            let mut worker = Worker::new(&self.plan);
            return shares.map(|share| work(&mut worker, share)).collect();
        }
        Vec::from_iter(shares)
            .into_par_iter()
            .map_init(|| Worker::new(&self.plan), work)
            .collect()
    }

    /// Every element, after `then` has had each share while it is still in the cache.
    fn store<T: Lane>(&self, then: impl Fn(&mut [T]) + Sync) -> Result<Vec<T>> {
        let no_memory =
            |()| Error::foreign(format!("no memory for a vector of {} elements", self.len));
        let mut output = bytemuck::allocation::try_zeroed_vec(self.len).map_err(no_memory)?;
        self.each_share(
            output.chunks_mut(SHARE),
            |worker, range, share: &mut [T]| {
                let first = range.start;
                worker.each_block(range, |block| {
                    share[block.start() - first..][..block.len()].copy_from_slice(block.result());
                });
                then(share);
            },
        )?;
        Ok(output)
    }

    fn running_sum<T: Real>(&self) -> Result<Data> {
        let mut sums = self.store::<T>(|share| {
            let mut sum = T::zero();
            for element in share {
                sum = sum + *element;
                *element = sum;
            }
        })?;
        let totals = sums.chunks_exact(SHARE).scan(T::zero(), |total, share| {
            *total = *total + share[SHARE - 1];
            Some(*total)
        });
        let before: Vec<T> = totals.collect();
        if self.len > SHARE {
            let later = sums[SHARE..].par_chunks_mut(SHARE).zip(before);
            later.for_each(|(share, before)| share.iter_mut().for_each(|sum| *sum = before + *sum));
        }
        Ok(T::wrap(sums))
    }

    fn keep<T: Lane>(&self, mask: usize) -> Result<Data> {
        let kept = self.each_share(std::iter::repeat(()), |worker, range, ()| {
            let (mut kept, mut count) = (vec![T::default(); range.len()], 0);
            worker.each_block(range, |block| {
                // Writing every element and advancing on the kept ones spares a branch.
                for (&element, &is_kept) in block.result::<T>().iter().zip(block.read::<bool>(mask))
                {
                    kept[count] = element;
                    count += usize::from(is_kept);
                }
            });
            kept[..count].to_vec()
        })?;
        Ok(T::wrap(kept.concat()))
    }
}
