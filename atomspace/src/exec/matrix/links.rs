//! The links through which Atomese reaches matrices.

use super::sources::{is_collection, is_pattern, query_of};
use super::{Axis, Combine, Matrix, Metric, Nearest, PageRank, Weights};
use crate::error::Result;
use crate::exec::Context;
use crate::exec::evaluate::Rule::{Effect, Pure};
use crate::exec::evaluate::Rules;
use crate::exec::term::{Term, exactly, miscounted, refusal};
use crate::formula::{Element, Graph};
use crate::store::Atom;
use crate::types::*;
use crate::value::Value;

pub const RULES: Rules = &[
    (GatherLink, Pure(Context::gather_rows)),
    (ScatterLink, Effect(Context::scatter)),
    (SparseMatrixLink, Pure(Context::sparse_matrix)),
    (IncidenceMatrixLink, Pure(Context::sparse_matrix)),
    (
        RowsOfLink,
        Pure(|context, link| context.atoms_on_side(link, Matrix::rows)),
    ),
    (
        ColumnsOfLink,
        Pure(|context, link| context.atoms_on_side(link, Matrix::columns)),
    ),
    (
        TransposeLink,
        Pure(|context, link| context.of_matrix(link, Matrix::transpose)),
    ),
    (
        SoftmaxLink,
        Pure(|context, link| context.of_matrix(link, Matrix::softmax)),
    ),
    (
        SortLink,
        Pure(|context, link| context.of_matrix(link, Matrix::sort)),
    ),
    (
        ComponentsLink,
        Pure(|context, link| context.of_matrix(link, Matrix::components)),
    ),
    (
        MutualInformationLink,
        Pure(|context, link| context.of_matrix(link, Matrix::mutual_information)),
    ),
    (
        SelectRowsLink,
        Pure(|context, link| context.of_matrix_and_atoms(link, Matrix::select_rows)),
    ),
    (
        DistancesLink,
        Pure(|context, link| context.of_matrix_and_atoms(link, Matrix::distances)),
    ),
    (
        MatrixProductLink,
        Pure(|context, link| {
            context.of_matrices(link, |context, a, b| Ok(a.product(context, b)?.graph()))
        }),
    ),
    (
        ByRowLink,
        Pure(|context, link| context.of_matrices(link, |context, a, b| a.spread(context, b, 0))),
    ),
    (
        ByColumnLink,
        Pure(|context, link| context.of_matrices(link, |context, a, b| a.spread(context, b, 1))),
    ),
    (TopLink, Pure(Context::top)),
    (NearestLink, Pure(Context::nearest)),
    (PageRankLink, Pure(Context::page_rank)),
    (PassMessagesLink, Pure(Context::pass_messages)),
];

const COMBINATIONS: [(Type, Combine); 4] = [
    (AccumulateLink, Combine::Sum),
    (MeanLink, Combine::Mean),
    (MaxElementLink, Combine::Max),
    (MinElementLink, Combine::Min),
];

fn term(matrix: Result<Matrix>) -> Result<Term> {
    matrix.map(|matrix| Term::graph(matrix.graph()))
}

impl Context {
    fn matrix_for(&mut self, link: &Atom, member: &Atom) -> Result<Matrix> {
        if is_pattern(member) {
            self.memo.note_read();
            return Matrix::of_query(self, &query_of(member)?, None);
        }
        let graph = self.numeric(link, member)?.into_graph(Element::F64);
        self.matrix(graph)
    }

    fn axis_for(&mut self, member: &Atom) -> Result<Axis> {
        self.memo.note_read();
        Axis::of_value(self, &member.to_value())
    }

    fn count_for(&mut self, link: &Atom, member: &Atom) -> Result<usize> {
        let number = self.scalar(link, member)?;
        let is_count = number >= 0.0 && number.floor() == number;
        is_count
            .then_some(number as usize)
            .ok_or_else(|| refusal(link, "a whole number from 0 up", &member.to_value()))
    }

    /// The choice that a node names.
    fn choice_for<T: Copy>(
        &mut self,
        link: &Atom,
        member: &Atom,
        choices: &[(&str, T)],
        expected: &'static str,
    ) -> Result<T> {
        let node = self.atom_for(member)?;
        let choice = choices.iter().find(|choice| choice.0 == node.name());
        choice
            .map(|choice| choice.1)
            .ok_or_else(|| refusal(link, expected, &member.to_value()))
    }

    fn of_matrix(
        &mut self,
        link: &Atom,
        make: fn(&Matrix, &Self) -> Result<Matrix>,
    ) -> Result<Term> {
        let [matrix] = exactly(link)?;
        term(make(&self.matrix_for(link, matrix)?, self))
    }

    fn of_matrix_and_atoms(
        &mut self,
        link: &Atom,
        make: fn(&Matrix, &Self, &Axis) -> Result<Matrix>,
    ) -> Result<Term> {
        let [matrix, atoms] = exactly(link)?;
        let (matrix, atoms) = (self.matrix_for(link, matrix)?, self.axis_for(atoms)?);
        term(make(&matrix, self, &atoms))
    }

    fn of_matrices(
        &mut self,
        link: &Atom,
        make: fn(&Self, &Matrix, &Matrix) -> Result<Graph>,
    ) -> Result<Term> {
        let [a, b] = exactly(link)?;
        let (a, b) = (self.matrix_for(link, a)?, self.matrix_for(link, b)?);
        make(self, &a, &b).map(Term::graph)
    }

    fn atoms_on_side(&mut self, link: &Atom, side: fn(&Matrix) -> Option<&Axis>) -> Result<Term> {
        let [matrix] = exactly(link)?;
        let matrix = self.matrix_for(link, matrix)?;
        let refusal = || {
            matrix.refusal(
                link.atom_type().short_name(),
                "a matrix with atoms on that side",
            )
        };
        Ok(Value::foreign(side(&matrix).ok_or_else(refusal)?.clone()).into())
    }

    fn gather_rows(&mut self, link: &Atom) -> Result<Term> {
        let [key, rest @ ..] = link.members() else {
            return Err(miscounted(link, "a key"));
        };
        self.memo.note_read();
        let key = self.atom_for(key)?;
        let _isolation = self.space().isolate()?;
        let rows = match rest.first() {
            Some(atoms) => self.axis_for(atoms)?,
            None => Axis::with_key(self, &key),
        };
        let default = rest
            .get(1)
            .map(|it| self.numeric(link, it).and_then(|it| self.fetch(it)))
            .transpose()?;
        term(Matrix::gather(self, &rows, &key, default.as_deref()))
    }

    fn scatter(&mut self, link: &Atom) -> Result<Term> {
        let [key, matrix, rows @ ..] = link.members() else {
            return Err(miscounted(link, "a key and a matrix"));
        };
        let (key, mut matrix) = (self.atom_for(key)?, self.matrix_for(link, matrix)?);
        if let Some(rows) = rows.first() {
            let rows = self.axis_for(rows)?;
            matrix = matrix.lined_up(self, &rows, "a scatter onto given atoms")?;
        }
        if matrix.scatter(self, &key)? > 0 {
            key.mark_as_key()?;
        }
        term(Ok(matrix))
    }

    fn sparse_matrix(&mut self, link: &Atom) -> Result<Term> {
        let [source, rest @ ..] = link.members() else {
            return Err(miscounted(link, "a pattern"));
        };
        self.memo.note_read();
        let mut weights = rest
            .first()
            .map(|key| self.atom_for(key))
            .transpose()?
            .map(|key| Weights::under(&key));
        if let Some(position) = rest.get(1) {
            let position = self.count_for(link, position)?;
            weights = weights.map(|it| it.position(position));
        }
        if let Some(default) = rest.get(2) {
            let default = self.scalar(link, default)?;
            weights = weights.map(|it| it.or(default));
        }
        if link.is_a(IncidenceMatrixLink) {
            let links = self.axis_for(source)?;
            return term(Matrix::incidence(self, &links, weights.as_ref()));
        }
        term(Matrix::of_query(self, &query_of(source)?, weights.as_ref()))
    }

    fn top(&mut self, link: &Atom) -> Result<Term> {
        let [vector, k] = exactly(link)?;
        let (vector, k) = (self.matrix_for(link, vector)?, self.count_for(link, k)?);
        term(vector.top(self, k))
    }

    fn nearest(&mut self, link: &Atom) -> Result<Term> {
        let [matrix, query, k, rest @ ..] = link.members() else {
            return Err(miscounted(link, "a matrix, a query and a count"));
        };
        let (matrix, mut search) = (
            self.matrix_for(link, matrix)?,
            Nearest::new(self.count_for(link, k)?),
        );
        if let Some(metric) = rest.first() {
            let metrics = [
                ("cosine", Metric::Cosine),
                ("dot", Metric::Dot),
                ("euclidean", Metric::Euclidean),
            ];
            search = search.metric(self.choice_for(
                link,
                metric,
                &metrics,
                "the metric cosine, dot or euclidean",
            )?);
        }
        if let Some(among) = rest.get(1) {
            search = search.among(self.axis_for(among)?);
        }
        term(match self.numbers_or_atoms(query)? {
            Given::Numbers(queries) => matrix.nearest(self, &queries, &search),
            Given::Atom(atom) => matrix.nearest_to(self, &atom, &search),
            Given::Atoms(atoms) => matrix.nearest_to_each(self, &atoms, &search),
        })
    }

    fn page_rank(&mut self, link: &Atom) -> Result<Term> {
        let [matrix, rest @ ..] = link.members() else {
            return Err(miscounted(link, "a matrix"));
        };
        let (matrix, mut options) = (self.matrix_for(link, matrix)?, PageRank::default());
        for (member, at) in rest.iter().zip(0..) {
            options = match at {
                // Infinity leaves the number to the tolerance.
                0 => match self.count_for(link, member)? {
                    usize::MAX => options,
                    rounds => options.rounds(rounds),
                },
                1 => options.damping(self.scalar(link, member)?),
                2 => options.tolerance(self.scalar(link, member)?),
                _ => match self.numbers_or_atoms(member)? {
                    Given::Numbers(weights) => options.restart_by(weights),
                    Given::Atom(atom) => options.restart_at(vec![atom].into()),
                    Given::Atoms(atoms) => options.restart_at(atoms),
                },
            };
        }
        term(matrix.page_rank(self, &options))
    }

    fn pass_messages(&mut self, link: &Atom) -> Result<Term> {
        let [matrix, features, rest @ ..] = link.members() else {
            return Err(miscounted(link, "a matrix and features"));
        };
        let (matrix, features) = (
            self.matrix_for(link, matrix)?,
            self.matrix_for(link, features)?,
        );
        let choices = [
            ("sum", Combine::Sum),
            ("mean", Combine::Mean),
            ("max", Combine::Max),
            ("min", Combine::Min),
        ];
        let combine = rest
            .first()
            .map(|it| self.choice_for(link, it, &choices, "sum, mean, max or min"));
        term(matrix.pass_messages(self, &features, combine.unwrap_or(Ok(Combine::Sum))?))
    }

    fn numbers_or_atoms(&mut self, member: &Atom) -> Result<Given> {
        if is_pattern(member) {
            return self.axis_for(member).map(Given::Atoms);
        }
        let result = match self.operand(member)? {
            Term::Numeric(numbers) => {
                return self
                    .matrix(numbers.into_graph(Element::F64))
                    .map(Given::Numbers);
            }
            other => self.settle(other)?,
        };
        self.memo.note_read();
        match result {
            Value::Atom(atom) if atom.named_type().is_none() && !is_collection(&atom) => {
                Ok(Given::Atom(atom))
            }
            atoms => Axis::of_result(self, &atoms).map(Given::Atoms),
        }
    }

    /// What `AlongAxis` makes of the `reduction` of an operand, if that is a sparse matrix.
    pub(in crate::exec) fn reduce_sparse(
        &mut self,
        reduction: &Atom,
        operand: &Graph,
        axis: f64,
    ) -> Result<Option<Term>> {
        if !operand
            .labels()
            .is_some_and(|it| (&**it as &dyn std::any::Any).is::<super::Entries>())
        {
            return Ok(None);
        }
        let matrix = self.matrix(operand.clone())?;
        let Some((_, combine)) = COMBINATIONS.into_iter().find(|(ty, _)| reduction.is_a(*ty))
        else {
            return Err(matrix.refusal(reduction.atom_type().short_name(), "a dense matrix"));
        };
        let matrix = match axis {
            1.0 | -1.0 => matrix,
            0.0 | -2.0 => matrix.transpose(self)?,
            _ => {
                return Err(crate::Error::foreign(format!(
                    "a sparse matrix has no axis {axis}"
                )));
            }
        };
        term(matrix.combine_rows(self, combine)).map(Some)
    }
}

/// A member that may give numbers or atoms.
enum Given {
    Numbers(Matrix),
    Atom(Atom),
    Atoms(Axis),
}
