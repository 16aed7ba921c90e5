//! Lets queued work end before the process does.
//!
//! A driver's threads crash if its libraries are torn down under them. Contexts and queues are
//! never released, for the same reason.

use std::sync::Once;
use std::time::Instant;

use crate::tuning::EXIT_GRACE;
use crate::{Device, driver};

/// Stops all devices, giving the jobs in flight and any start in the background five seconds to
/// end. Later jobs fail.
///
/// This happens by itself at exit. Call it just before exiting if the main thread never used a
/// device. In that case only an `atexit` handler calls it, maybe after some of the driver's own.
pub fn shut_down() {
    static STOPPED: Once = Once::new();
    STOPPED.call_once(|| {
        let deadline = Instant::now() + EXIT_GRACE;
        let devices = tensor::Devices::of_process();
        devices.stop();
        devices.wait_until_idle(deadline);
        for device in Device::opened() {
            device.state.dispatcher.stop(deadline);
        }
    });
}

/// Puts [`shut_down`] ahead of the exit handlers that the driver has registered so far.
pub fn register_handler() {
    extern "C" fn handler() {
        shut_down();
    }

    /// The main thread's locals are dropped at exit, before any handler runs.
    struct MainThreadEnd;

    impl Drop for MainThreadEnd {
        fn drop(&mut self) {
            shut_down();
        }
    }

    thread_local!(static END: MainThreadEnd = const { MainThreadEnd });

    driver::at_exit(handler);
    if std::thread::current().name() == Some("main") {
        // The first use of a thread-local registers its destructor.
        END.with(|_| ());
    }
}
