//! Procedures that control where device vectors are, set budgets and take profiles.

use std::fs::File;
use std::io::BufWriter;

use opencl_values::{Access, Profile, Transfer};
use sexpr::{Args, Error, Foreign, Native, Result, Value, Vm};

use super::devices::{device, entry};
use super::interruptibly;
use super::vectors::array;

pub const NATIVES: &[Native] = &[
    Native::new(
        "opencl-connect! vector device [access]",
        "Ties a vector to a device, and gives it a buffer there without uploading.\n\
         The access of kernels is 'read-write, 'read-only or 'write-only.",
        connect,
    ),
    Native::new(
        "opencl-disconnect! vector",
        "Brings a connected vector to the host, and frees its buffer.",
        |vm, args| {
            let array = array(args, 0)?;
            Ok(interruptibly(vm, || array.disconnect())?.into())
        },
    ),
    Native::new(
        "opencl-connected? vector",
        "Whether opencl-connect! is in force.",
        |_, args| Ok(array(args, 0)?.is_connected().into()),
    ),
    Native::new(
        "opencl-upload! vector",
        "Starts sending a connected vector or view, and returns a transfer for opencl-wait.",
        |vm, args| {
            let array = array(args, 0)?;
            let transfer = interruptibly(vm, || array.upload())?;
            Ok(Value::foreign(PendingTransfer { transfer }))
        },
    ),
    Native::new(
        "opencl-download! vector",
        "Starts fetching a connected vector or view, and returns a transfer for opencl-wait.",
        |vm, args| {
            let array = array(args, 0)?;
            let transfer = interruptibly(vm, || array.download())?;
            Ok(Value::foreign(PendingTransfer { transfer }))
        },
    ),
    Native::new(
        "opencl-move! vector device",
        "Moves a vector to a device now, and returns it.",
        |vm, args| {
            let device = device(args, 1)?;
            let array = array(args, 0)?;
            interruptibly(vm, || array.move_to(device))?;
            Ok(args[0].clone())
        },
    ),
    Native::new(
        "opencl-memory device",
        "The budget of a device, and the bytes that are held, spare and at their peak.",
        |_, args| {
            let memory = device(args, 0)?.memory();
            let sizes = [
                ("budget", memory.budget),
                ("held", memory.held),
                ("spare", memory.spare),
                ("peak", memory.peak),
            ];
            Ok(Value::list(sizes.map(|(name, bytes)| entry(name, bytes))))
        },
    ),
    Native::new(
        "opencl-set-budget! device bytes",
        "Sets a device's memory budget, and moves values to the host until it is kept.",
        |vm, args| {
            let bytes = args.index(1)?;
            let device = device(args, 0)?;
            Ok(interruptibly(vm, || device.set_budget(bytes))?.into())
        },
    ),
    Native::new(
        "opencl-start-profile",
        "Starts recording what all devices do.",
        |vm, _| Ok(interruptibly(vm, Profile::start)?.into()),
    ),
    Native::new(
        "opencl-stop-profile [file]",
        "Ends the recording, and returns its table as a string. The file gets a Chrome trace.",
        stop_profile,
    ),
];

/// A transfer as scripts hold it.
pub struct PendingTransfer {
    pub transfer: Transfer,
}

impl Foreign for PendingTransfer {
    fn describe(&self) -> String {
        "#<opencl-transfer>".into()
    }
}

fn connect(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let access = match args.optional(2, Args::symbol)?.map(|access| access.name()) {
        None | Some("read-write") => Access::ReadWrite,
        Some("read-only") => Access::ReadOnly,
        Some("write-only") => Access::WriteOnly,
        Some(_) => return Err(args.wrong(2, "read-write, read-only or write-only")),
    };
    let device = device(args, 1)?;
    let array = array(args, 0)?;
    Ok(interruptibly(vm, || array.connect(device, access))?.into())
}

fn stop_profile(vm: &mut Vm, args: Args<'_>) -> Result<Value> {
    let Some(path) = args.optional(0, Args::string)? else {
        return Ok(interruptibly(vm, Profile::stop)?.to_string().into());
    };
    // The file is made first, so that a bad path leaves the recording running.
    let file = File::create(&*path).map_err(|cause| Error::system(&cause, &*path))?;
    let profile = interruptibly(vm, Profile::stop)?;
    let written = profile.write_chrome_trace(BufWriter::new(file));
    written.map_err(|cause| Error::system(&cause, &*path))?;
    Ok(profile.to_string().into())
}
