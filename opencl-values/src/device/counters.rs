//! Counts the work that a device was given.

use std::ops::{Add, Sub};
use std::sync::atomic::{AtomicU64, Ordering};

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Work done since a device was opened. Subtract two readings to count a stretch.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Counters {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl Counters {
            /// Each counter with the name of its field.
            pub fn entries(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
                [$((stringify!($name), self.$name)),*].into_iter()
            }
        }

        impl Add for Counters {
            type Output = Self;

            fn add(self, other: Self) -> Self {
                Self { $($name: self.$name + other.$name),* }
            }
        }

        impl Sub for Counters {
            type Output = Self;

            fn sub(self, earlier: Self) -> Self {
                Self { $($name: self.$name.saturating_sub(earlier.$name)),* }
            }
        }

        /// The running counts behind [`Counters`].
        #[derive(Default)]
        pub(crate) struct AtomicCounters {
            $(pub $name: Counter,)*
        }

        impl AtomicCounters {
            pub fn read(&self) -> Counters {
                Counters { $($name: self.$name.get()),* }
            }
        }
    };
}

counters! {
    /// Buffers asked of the driver. One that comes from the pool does not count.
    allocations,
    /// The size of those buffers.
    allocated_bytes,
    /// Transfers from the host to the device.
    uploads,
    /// The size of those transfers.
    uploaded_bytes,
    /// Kernel launches.
    launches,
    /// Transfers from the device to the host.
    downloads,
    /// The size of those transfers.
    downloaded_bytes,
    /// Runs of the compiler.
    builds,
    /// Programs that came from the cache on disk.
    cached_builds,
    /// The bytes of uploads and downloads that needed no copy, because memory is shared.
    shared_bytes,
    /// Buffers that were given up to keep the budget.
    evictions,
    /// The size of those buffers.
    evicted_bytes,
}

impl AtomicCounters {
    pub fn note_upload(&self, bytes: usize) {
        self.uploads.add(1);
        self.uploaded_bytes.add(bytes);
    }

    pub fn note_download(&self, bytes: usize) {
        self.downloads.add(1);
        self.downloaded_bytes.add(bytes);
    }
}

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    pub fn add(&self, amount: usize) {
        self.0.fetch_add(amount as u64, Ordering::Relaxed);
    }
}
