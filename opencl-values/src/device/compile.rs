//! Runs a device's compiler, unless the cache on disk has the binary.

use super::binary_cache::CacheEntry;
use super::exit;
use crate::driver::{self, BuildKind, BuildOutcome};
use crate::{Device, Result};

impl Device {
    /// Compiles a source that includes no files and needs no options.
    pub(crate) fn compile(&self, source: &str, kind: BuildKind) -> Result<BuildOutcome> {
        self.compile_with(source, "", kind, true)
    }

    /// Only a source that `is_self_contained` is cached, since the key covers no included file.
    pub(crate) fn compile_with(
        &self,
        source: &str,
        options: &str,
        kind: BuildKind,
        is_self_contained: bool,
    ) -> Result<BuildOutcome> {
        let info = self.info();
        let mut options = String::from(options);
        // PoCL's devices would share a kernel's code, which must not run twice at once.
        let (_, index_in_platform) = info.position;
        if info.is_pocl() && index_in_platform > 0 {
            options += &format!(" -D ATOMESE_DEVICE={index_in_platform}");
        }

        let mut entry = None;
        if is_self_contained {
            entry = CacheEntry::locate(info, source, &options, kind);
        }
        let outcome = self.restore_or_compile(entry.as_ref(), source, &options, kind);
        exit::register_handler();
        outcome
    }

    fn restore_or_compile(
        &self,
        entry: Option<&CacheEntry>,
        source: &str,
        options: &str,
        kind: BuildKind,
    ) -> Result<BuildOutcome> {
        let context = self.state.context;
        if let Some(saved) = entry.and_then(CacheEntry::load)
            && let Some(program) = driver::Program::restore(context, saved, options, kind)
        {
            self.state.counters.cached_builds.add(1);
            return Ok(Ok(program));
        }

        self.state.counters.builds.add(1);
        let outcome = driver::Program::from_source(context, source, options, kind)?;
        if let Some(entry) = entry
            && let Ok(program) = &outcome
            && let Some(saved) = program.save(kind)
        {
            entry.store(&saved);
        }
        Ok(outcome)
    }

    pub(crate) fn compile_spirv(&self, module: &[u8], options: &str) -> Result<BuildOutcome> {
        self.state.counters.builds.add(1);
        let outcome = driver::Program::from_spirv(self.state.context, module, options);
        exit::register_handler();
        outcome
    }
}
