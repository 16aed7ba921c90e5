//! Matches the numbers of a [`Struct`](super::Struct) with the members that a kernel declares.

use super::{Fields, Layout, Member, is_same_kind};
use crate::ElementType;

/// What was given that the kernel's struct cannot take.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FieldMismatch {
    #[error("{given} numbers, where the struct has {declared}")]
    Count { given: usize, declared: usize },
    #[error("{given} in field {field}, where the struct has {}", either_sign(*.declared))]
    Type {
        field: usize,
        given: ElementType,
        declared: ElementType,
    },
    #[error("a field that runs from one struct into the next")]
    Straddling,
}

fn either_sign(element: ElementType) -> String {
    if element.is_integer() {
        format!("{element} or {}", element.with_other_sign())
    } else {
        element.to_string()
    }
}

/// Where each number of some structs lies as they were given, and where the kernel has it.
pub(crate) struct FieldMapping {
    moves: Vec<Move>,
    given_size: usize,
    declared_size: usize,
}

struct Move {
    given: usize,
    declared: usize,
    size: usize,
}

impl FieldMapping {
    /// `None` if the bytes are right as they are.
    ///
    /// The numbers go to the members in order. Failing that, the given fields may spell out the
    /// padding, so that each member is in its place already.
    pub fn find(
        given: &Fields,
        declared: &Layout,
        has_unions: bool,
    ) -> Result<Option<Self>, FieldMismatch> {
        let matcher = Matcher {
            given,
            declared,
            has_unions,
        };
        match matcher.in_order() {
            Ok(mapping) if mapping.changes_nothing() => Ok(None),
            Ok(mapping) if matcher.has_whole_fields() => Ok(Some(mapping)),
            _ if matcher.is_in_place() => Ok(None),
            Ok(_) => Err(FieldMismatch::Straddling),
            Err(mismatch) => Err(mismatch),
        }
    }

    fn changes_nothing(&self) -> bool {
        self.given_size == self.declared_size
            && self.moves.iter().all(|step| step.given == step.declared)
    }

    /// The bytes as the kernel has them.
    pub fn to_declared(&self, given: &[u8]) -> Vec<u8> {
        let mut declared = vec![0; self.declared_size];
        for step in &self.moves {
            declared[step.declared..][..step.size]
                .copy_from_slice(&given[step.given..][..step.size]);
        }
        declared
    }

    /// The inverse of [`Self::to_declared`].
    pub fn to_given(&self, declared: &[u8]) -> Vec<u8> {
        let mut given = vec![0; self.given_size];
        for step in &self.moves {
            given[step.given..][..step.size]
                .copy_from_slice(&declared[step.declared..][..step.size]);
        }
        given
    }
}

struct Matcher<'a> {
    given: &'a Fields,
    declared: &'a Layout,
    /// Whether a member may stand for others, of any type that has room there.
    has_unions: bool,
}

impl Matcher<'_> {
    fn in_order(&self) -> Result<FieldMapping, FieldMismatch> {
        let numbers = &self.given.layout.members;
        let Layout { members, size } = self.declared;
        if !numbers.len().is_multiple_of(members.len()) {
            return Err(FieldMismatch::Count {
                given: numbers.len(),
                declared: members.len(),
            });
        }
        let mut moves = Vec::with_capacity(numbers.len());
        for (position, number) in numbers.iter().enumerate() {
            let index = position % members.len();
            let member = members[index];
            let room = members.get(index + 1).map_or(*size, |next| next.offset) - member.offset;
            let fits_union = self.has_unions && number.element.size() <= room;
            if !is_same_kind(number.element, member.element) && !fits_union {
                let field = self
                    .given
                    .starts
                    .partition_point(|start| *start <= position);
                return Err(FieldMismatch::Type {
                    field,
                    given: number.element,
                    declared: member.element,
                });
            }
            let declared = position / members.len() * size + member.offset;
            moves.push(Move {
                given: number.offset,
                declared,
                size: number.element.size(),
            });
        }
        let declared_size = numbers.len() / members.len() * size;
        Ok(FieldMapping {
            moves,
            given_size: self.given.layout.size,
            declared_size,
        })
    }

    /// Whether each struct starts with a field, if the numbers are taken in order.
    fn has_whole_fields(&self) -> bool {
        let mut firsts = (0..self.given.layout.members.len()).step_by(self.declared.members.len());
        firsts.all(|first| self.given.starts.binary_search(&first).is_ok())
    }

    fn is_in_place(&self) -> bool {
        let size = self.given.layout.size;
        size.is_multiple_of(self.declared.size)
            && (0..size)
                .step_by(self.declared.size)
                .all(|start| self.is_struct_at(start))
    }

    fn is_struct_at(&self, start: usize) -> bool {
        let Some(first) = self.number_at(start) else {
            return false;
        };
        let is_raw = self.given.layout.members[first].element == ElementType::U8;
        (is_raw || self.given.starts.binary_search(&first).is_ok())
            && self
                .declared
                .members
                .iter()
                .all(|member| self.is_given(member.shifted(start)))
    }

    /// Whether a number of the member's kind lies there, or else its bytes one by one.
    fn is_given(&self, member: Member) -> bool {
        let element_at = |offset| Some(self.given.layout.members[self.number_at(offset)?].element);
        let mut bytes = member.offset..member.offset + member.element.size();
        element_at(member.offset)
            .is_some_and(|own| self.has_unions || is_same_kind(own, member.element))
            || bytes.all(|offset| element_at(offset) == Some(ElementType::U8))
    }

    /// The index of the given number that starts at `offset`.
    fn number_at(&self, offset: usize) -> Option<usize> {
        self.given
            .layout
            .members
            .binary_search_by_key(&offset, |number| number.offset)
            .ok()
    }
}
