//! Makes a space in a cluster, or finds the format and the number of shards that it was made with.

use atomspace::Result;
use redis::cmd;

use super::topology::tagged_key;
use super::{Cluster, FORMAT, WITNESS};
use crate::error::ClusterError;

const DEFAULT_SHARDS: u16 = 1024;

impl Cluster {
    /// The space's number of shards. The first worker to open it decides that.
    pub(super) fn agree_on_shards(
        &mut self,
        wanted: Option<u16>,
        is_read_only: bool,
    ) -> Result<u16> {
        let key = self.space_key("layout");
        let mut layout = self.get(&key)?;
        if layout.is_none() {
            let shards = wanted.unwrap_or(DEFAULT_SHARDS);
            let has_remains = self.has_any_witness(shards)?;
            if !has_remains && !is_read_only {
                let ours = format!("{FORMAT} {shards}");
                self.send(vec![cmd("SETNX").arg(&key).arg(ours).clone()])?;
            }
            // Another worker may be making the space just now.
            layout = self.get(&key)?;
            if has_remains && layout.is_none() {
                return Err(ClusterError::DataLost.into());
            }
        }

        let layout = layout.ok_or(ClusterError::NoSuchSpace)?;
        let mut numbers = layout.split(' ').map(str::parse::<u32>);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(FORMAT)), Some(Ok(shards @ 1..=0xffff))) => {
                if wanted.is_some_and(|wanted| u32::from(wanted) != shards) {
                    return Err(ClusterError::OtherShardCount { shards }.into());
                }
                Ok(shards as u16)
            }
            (Some(Ok(format)), _) if format > FORMAT => Err(ClusterError::NewerFormat {
                format,
                supported: FORMAT,
            }
            .into()),
            _ => Err(ClusterError::ForeignKey { key }.into()),
        }
    }

    fn get(&mut self, key: &str) -> Result<Option<String>> {
        Ok(self.ask(&[cmd("GET").arg(key).clone()])?.pop().flatten())
    }

    fn witness_key(&self, shard: u64) -> Vec<u8> {
        tagged_key(format!("{}:{shard}", self.space).as_bytes(), WITNESS)
    }

    fn has_any_witness(&mut self, shards: u16) -> Result<bool> {
        let exists = |shard| cmd("EXISTS").arg(self.witness_key(shard)).clone();
        let checks: Vec<_> = (0..shards.into()).map(exists).collect();
        Ok(self.ask::<bool>(&checks)?.contains(&true))
    }

    /// Gives each shard its witness. The space's own witness comes last, and says that all shards
    /// have theirs.
    pub(super) fn place_witnesses(&mut self, is_read_only: bool) -> Result<()> {
        let last = self.space_key(WITNESS);
        let are_placed = self.ask::<bool>(&[cmd("EXISTS").arg(&last).clone()])? == [true];
        if !are_placed && !is_read_only {
            let set = |shard| cmd("SET").arg(self.witness_key(shard)).arg(1).clone();
            self.send((0..self.shards).map(set).collect())?;
            self.send(vec![cmd("SET").arg(&last).arg(1).clone()])?;
        }
        self.has_witnesses = are_placed || !is_read_only;
        Ok(())
    }
}
