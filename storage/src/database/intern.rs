//! Finds the numbers of atoms in a layer, and adds those that are new. Each step is one sorted sweep.

use atomspace::internal::TypeExt;
use atomspace::{Atom, Result, Type, types};
use rayon::prelude::*;

use super::blocks::{Key, halves, key, under};
use super::{Database, EVERYTHING, TYPE_NAMES, holder_key, table};
use crate::records::codec::{self, put_number};
use crate::records::{Graph, Plan};

/// Fewer keys are not worth waking other threads for.
const MANY: usize = 1 << 14;

fn sort<T: Ord + Send>(items: &mut [T]) {
    if items.len() < MANY {
        items.sort_unstable()
    } else {
        items.par_sort_unstable()
    }
}

fn put_record(out: &mut Vec<u8>, atom: &Atom, ty: u64, members: impl Iterator<Item = u64>) {
    let name = codec::name_of(atom);
    put_number(out, 2 * ty + u64::from(name.is_some()));
    out.extend_from_slice(name.unwrap_or_default().as_bytes());
    members.for_each(|member| put_number(out, member));
}

impl Database {
    /// The stored number of each type of this process, if it has one.
    fn type_numbers(&self) -> Vec<Option<u64>> {
        let mut numbers = vec![None; Type::all().count()];
        self.types
            .iter()
            .zip(0..)
            .for_each(|(ty, at)| numbers[usize::from(ty.number())] = Some(at));
        numbers
    }

    /// The number of each atom, or 0 if it is not stored.
    pub(super) fn look_up(&mut self, layer: &str, graph: &Graph) -> Result<Vec<u64>> {
        let mut wanted = Vec::from_iter(
            graph
                .atoms
                .iter()
                .zip(0u32..)
                .map(|(it, at)| (it.content_hash(), at)),
        );
        sort(&mut wanted);
        let ranges = wanted
            .chunk_by(|a, b| a.0 == b.0)
            .map(|alike| under(alike[0].0.into()));
        // Pairs of a stored atom and a position in the graph that have one hash.
        let (mut pairs, mut rest) = (Vec::new(), &wanted[..]);
        for (hash, id) in self
            .reading()?
            .keys(&table("hashes", layer), ranges)?
            .into_iter()
            .map(halves)
        {
            rest = &rest[rest.iter().take_while(|it| u64::from(it.0) < hash).count()..];
            pairs.extend(
                rest.iter()
                    .take_while(|it| u64::from(it.0) == hash)
                    .map(|it| (id, it.1)),
            );
        }
        sort(&mut pairs);
        let ranges = pairs
            .chunk_by(|a, b| a.0 == b.0)
            .map(|alike| key(0, alike[0].0)..=key(0, alike[0].0));
        let (mut bytes, mut candidates, mut rest) = (Vec::new(), Vec::new(), &pairs[..]);
        self.reading()?
            .scan(&table("atoms", layer), ranges, |id, record| {
                rest = &rest[rest.iter().take_while(|it| Key::from(it.0) < id).count()..];
                let alike = rest.iter().take_while(|it| Key::from(it.0) == id);
                candidates.extend(
                    alike.map(|&(id, at)| (at, id, bytes.len(), bytes.len() + record.len())),
                );
                bytes.extend_from_slice(record);
                Ok(())
            })?;
        sort(&mut candidates);

        let (numbers, mut ids, mut record) =
            (self.type_numbers(), vec![0; graph.atoms.len()], Vec::new());
        for (at, id, start, end) in candidates {
            let (at, atom) = (at as usize, &graph.atoms[at as usize]);
            let Some(ty) = numbers[usize::from(atom.atom_type().number())].filter(|_| ids[at] == 0)
            else {
                continue;
            };
            record.clear();
            put_record(
                &mut record,
                atom,
                ty,
                graph.members(at).iter().map(|&member| ids[member as usize]),
            );
            if record == bytes[start..end]
                || (atom.is_a(types::ScopeLink) && self.is_respelt(layer, id, atom)?)
            {
                ids[at] = id;
            }
        }
        Ok(ids)
    }

    /// Whether a stored scope differs from this one only in the names of its variables.
    fn is_respelt(&mut self, layer: &str, id: u64, scope: &Atom) -> Result<bool> {
        let plan = Plan::gather(self, layer, &[id])?;
        let stored = plan
            .position(id)
            .map(|at| plan.build_apart().map(|mut it| it.swap_remove(at)));
        Ok(stored
            .transpose()?
            .flatten()
            .is_some_and(|stored| stored.same_content(scope)))
    }

    /// The number of each atom. Those that are new are stored.
    pub(super) fn intern(&mut self, layer: &str, graph: &Graph) -> Result<Vec<u64>> {
        for ty in graph.types() {
            if self.number_of(ty).is_none() {
                let entry = (self.types.len() as Key, Some(codec::encode_type(ty)));
                self.reading()?.merge(TYPE_NAMES, &[entry])?;
                self.types.push(ty);
            }
        }
        // Its one key is the last number that was given out.
        let counter = table("count", layer);
        let before = self
            .reading()?
            .keys(&counter, EVERYTHING)?
            .pop()
            .unwrap_or(0);
        // `holder_key` has 48 bits for a member.
        let before = if before < 1 << 47 {
            before as u64
        } else {
            return Err(codec::damaged());
        };
        let mut ids = if before == 0 {
            vec![0; graph.atoms.len()]
        } else {
            self.look_up(layer, graph)?
        };

        let (numbers, mut last) = (self.type_numbers(), before);
        // Growing these would touch twice the memory, and fresh pages are a third of the work.
        let new = || (0..graph.atoms.len()).filter(|&at| ids[at] == 0);
        let (count, members) = (new().count(), new().map(|at| graph.members(at).len()).sum());
        let (mut bytes, mut bounds) = (
            Vec::with_capacity(16 * count),
            Vec::with_capacity(count + 1),
        );
        let (mut hashes, mut holders) = (Vec::with_capacity(count), Vec::with_capacity(members));
        let mut by_type = vec![Vec::new(); self.types.len()];
        bounds.push(0);
        for (at, atom) in graph.atoms.iter().enumerate() {
            if ids[at] != 0 {
                continue;
            }
            last += 1;
            ids[at] = last;
            let ty =
                numbers[usize::from(atom.atom_type().number())].expect("its type was just stored");
            let members = graph.members(at).iter().map(|&member| ids[member as usize]);
            put_record(&mut bytes, atom, ty, members.clone());
            bounds.push(bytes.len());
            hashes.push(key(atom.content_hash().into(), last));
            by_type[ty as usize].push(last);
            holders.extend(members.map(|member| holder_key(member, ty, last)));
        }
        if last == before {
            return Ok(ids);
        }
        sort(&mut hashes);
        sort(&mut holders);
        holders.dedup();
        let records = (before + 1..)
            .zip(bounds.windows(2))
            .map(|(id, it)| (key(0, id), Some(&bytes[it[0]..it[1]])));
        let transaction = self.reading()?;
        transaction.append(&table("atoms", layer), records)?;
        transaction.merge(&table("hashes", layer), &hashes)?;
        for (ids, ty) in by_type.into_iter().zip(0..) {
            transaction.append(
                &table("types", layer),
                ids.into_iter().map(|id| key(ty, id)),
            )?;
        }
        transaction.merge(&table("holders", layer), &holders)?;
        transaction.merge(&counter, &[(before.into(), None), (last.into(), Some([]))])?;
        Ok(ids)
    }
}
