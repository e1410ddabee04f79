//! Bounded linear operators between coefficient spaces.

mod tensor;

use std::fmt;
use std::sync::{Arc, Weak};

use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::dense::product;
use crate::error::check_size;
use crate::kernel::{View, flat, flat_mut, large_zeros};
use crate::sparse::{self, Entry};
use crate::wave::FastTransform;
use crate::{Error, LANES, Real, Result, Row, block};

/// A linear operator, in orthonormal coordinates. Clones and adjoints share their storage.
///
/// Structure is kept: applying a diagonal or sparse operator costs its number of entries, and a
/// large trigonometric transform costs O(n log n). A tensor product acts axis by axis.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub struct Operator {
    storage: Arc<Storage>,
    shape: [usize; 2],
    transposed: bool,
}

enum Storage {
    /// The entries sorted by row, and those of the transpose.
    Sparse([Vec<Entry>; 2]),
    /// Row-major, in both precisions.
    Dense(Vec<f32>, Vec<f64>),
    Fast(FastTransform),
    /// One factor for each axis, and their adjoints.
    Tensor([Vec<Operator>; 2]),
}

impl Operator {
    fn new(storage: Storage, rows: usize, columns: usize) -> Self {
        Self { storage: Arc::new(storage), shape: [rows, columns], transposed: false }
    }

    /// The operator with these entries, and zero elsewhere. Repeated entries add up.
    pub fn sparse(rows: usize, columns: usize, entries: impl IntoIterator<Item = Entry>) -> Result<Self> {
        let entries: Vec<_> = entries.into_iter().collect();
        for &(i, j, _) in &entries {
            check_size("a sparse operator's range", rows, rows.max(i.saturating_add(1)))?;
            check_size("a sparse operator's domain", columns, columns.max(j.saturating_add(1)))?;
        }
        Ok(Self::from_entries(rows, columns, entries))
    }

    pub(crate) fn from_entries(rows: usize, columns: usize, entries: Vec<Entry>) -> Self {
        let entries = sparse::by_row(entries);
        let transpose = sparse::by_row(entries.iter().map(|&(i, j, value)| (j, i, value)));
        Self::new(Storage::Sparse([entries, transpose]), rows, columns)
    }

    /// The operator that multiplies coordinate k by `values[k]`.
    pub fn diagonal(values: &[f64]) -> Self {
        Self::from_entries(
            values.len(),
            values.len(),
            values.iter().enumerate().map(|(k, &value)| (k, k, value)).collect(),
        )
    }

    /// The identity.
    pub fn identity(dimension: usize) -> Self {
        Self::projection(dimension, dimension)
    }

    /// The orthogonal projection P_k on the first `modes` modes (Lemma 5.11).
    pub fn projection(dimension: usize, modes: usize) -> Self {
        Self::from_entries(dimension, dimension, (0..modes.min(dimension)).map(|k| (k, k, 1.0)).collect())
    }

    /// The operator with this matrix.
    pub fn dense(matrix: &DMatrix<f64>) -> Self {
        // The columns of a matrix are the rows of its adjoint.
        let values = matrix.as_slice();
        Self::from_fn(matrix.ncols(), matrix.nrows(), |j, i| values[j * matrix.nrows() + i]).adjoint()
    }

    /// The dense operator whose entry in row i and column j is `entry(i, j)`.
    pub fn from_fn(rows: usize, columns: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        let mut values = Vec::with_capacity(rows * columns);
        (0..rows).for_each(|i| values.extend((0..columns).map(|j| entry(i, j))));
        Self::new(Storage::Dense(values.iter().map(|&value| value as f32).collect(), values), rows, columns)
    }

    pub(crate) fn fast(transform: FastTransform, rows: usize, columns: usize) -> Self {
        Self::new(Storage::Fast(transform), rows, columns)
    }

    /// The tensor product, in which each factor acts along its own axis. The last axis is fastest.
    pub fn tensor(factors: &[Self]) -> Self {
        let [rows, columns] = [Self::rows, Self::columns].map(|side| factors.iter().map(side).product());
        match factors {
            [only] => only.clone(),
            _ if factors.iter().all(Self::is_sparse) => {
                Self::from_entries(rows, columns, tensor::entries(factors))
            }
            _ => {
                let adjoints = factors.iter().map(Self::adjoint).collect();
                Self::new(Storage::Tensor([factors.to_vec(), adjoints]), rows, columns)
            }
        }
    }

    /// The operator that has these on its diagonal, one after another.
    pub fn direct_sum(blocks: &[Self]) -> Self {
        if let [only] = blocks {
            return only.clone();
        }
        let (mut entries, mut rows, mut columns) = (Vec::new(), 0, 0);
        for block in blocks {
            entries.extend(block.entries().into_iter().map(|(i, j, value)| (rows + i, columns + j, value)));
            (rows, columns) = (rows + block.rows(), columns + block.columns());
        }
        Self::from_entries(rows, columns, entries)
    }

    /// The factor of each axis, if it is a [tensor product](Self::tensor) that is not sparse.
    pub fn factors(&self) -> Option<&[Self]> {
        let Storage::Tensor(factors) = &*self.storage else { return None };
        Some(&factors[usize::from(self.transposed)])
    }

    /// The dimension of the range.
    pub fn rows(&self) -> usize {
        self.shape[usize::from(self.transposed)]
    }

    /// The dimension of the domain.
    pub fn columns(&self) -> usize {
        self.shape[usize::from(!self.transposed)]
    }

    /// The adjoint.
    pub fn adjoint(&self) -> Self {
        Self { transposed: !self.transposed, ..self.clone() }
    }

    /// Equal for clones of one operator, and for no others while they live.
    pub fn identity_key(&self) -> usize {
        Arc::as_ptr(&self.storage) as usize + usize::from(self.transposed)
    }

    /// Whether a clone or an adjoint of it is alive.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.storage) > 1
    }

    /// Tells whether a clone or an adjoint is alive, without being one. It keeps the key reserved.
    pub fn watch(&self) -> Weak<dyn Send + Sync> {
        Arc::<Storage>::downgrade(&self.storage)
    }

    /// Whether it is stored by its non-zero [`entries`](Self::entries).
    pub fn is_sparse(&self) -> bool {
        matches!(*self.storage, Storage::Sparse(_))
    }

    /// Roughly the multiplications needed to apply it to one vector.
    pub fn cost(&self) -> usize {
        match &*self.storage {
            Storage::Sparse(entries) => 4 * entries[0].len(),
            Storage::Dense(single, _) => single.len(),
            Storage::Fast(transform) => transform.cost,
            Storage::Tensor([factors, _]) => tensor::cost(factors),
        }
    }

    /// The non-zero entries, sorted by row.
    pub fn entries(&self) -> Vec<Entry> {
        if let Storage::Sparse(entries) = &*self.storage {
            return entries[usize::from(self.transposed)].clone();
        }
        let matrix = self.to_matrix();
        let all = (0..self.rows()).flat_map(|i| (0..self.columns()).map(move |j| (i, j)));
        all.map(|(i, j)| (i, j, matrix[(i, j)])).filter(|entry| entry.2 != 0.0).collect()
    }

    /// The diagonal, if the operator was built as a sparse one that has nothing else.
    pub fn as_diagonal(&self) -> Option<Vec<f64>> {
        let Storage::Sparse([entries, _]) = &*self.storage else { return None };
        (self.rows() == self.columns() && entries.iter().all(|entry| entry.0 == entry.1)).then(|| {
            let mut diagonal = vec![0.0; self.rows()];
            entries.iter().for_each(|&(k, _, value)| diagonal[k] += value);
            diagonal
        })
    }

    /// The matrix.
    pub fn to_matrix(&self) -> DMatrix<f64> {
        let [rows, columns] = self.shape;
        let matrix = match &*self.storage {
            Storage::Dense(_, values) => DMatrix::from_row_slice(rows, columns, values),
            Storage::Fast(fast) => {
                let mut matrix = DMatrix::zeros(rows, columns);
                let mut images = block::zeros::<f64>(rows);
                for (index, part) in matrix.as_mut_slice().chunks_mut(LANES * rows).enumerate() {
                    fast.apply(false, &block::unit_vectors(columns, LANES * index), &mut images, 1);
                    block::unpack(&images, part);
                }
                matrix
            }
            Storage::Tensor([factors, _]) => factors
                .iter()
                .fold(DMatrix::identity(1, 1), |whole, factor| whole.kronecker(&factor.to_matrix())),
            Storage::Sparse([entries, _]) => {
                let mut matrix = DMatrix::zeros(rows, columns);
                entries.iter().for_each(|&(i, j, value)| matrix[(i, j)] += value);
                matrix
            }
        };
        if self.transposed { matrix.transpose() } else { matrix }
    }

    /// The image of one vector.
    pub fn apply(&self, x: &[f64]) -> Result<Vec<f64>> {
        check_size("the vector", x.len(), self.columns())?;
        let mut out = vec![0.0; self.rows()];
        self.apply_one(x, &mut out);
        Ok(out)
    }

    /// Sets `out` to the image of one vector. A tensor product vectorises along its other axes.
    ///
    /// # Panics
    /// If `x` does not have [`columns`](Self::columns) numbers or `out` [`rows`](Self::rows).
    pub fn apply_one<T: Real>(&self, x: &[T], out: &mut [T]) {
        assert_eq!((out.len(), x.len()), (self.rows(), self.columns()));
        match &*self.storage {
            Storage::Sparse(entries) => sparse::apply_one(&entries[usize::from(self.transposed)], x, out),
            Storage::Dense(single, double) => {
                self.view(T::pick(single, double)).times(View::new(x, x.len(), 1), out)
            }
            Storage::Fast(transform) => transform.apply_one(self.transposed, x, out),
            Storage::Tensor(factors) => tensor::apply_one(&factors[usize::from(self.transposed)], x, out),
        }
    }

    /// The images of many vectors that lie end to end, on all threads.
    pub fn apply_batch(&self, vectors: &[f64]) -> Result<Vec<f64>> {
        let (rows, columns) = (self.rows(), self.columns());
        let count = vectors.len() / columns.max(1);
        check_size("the batch", vectors.len(), count * columns)?;
        let mut images = large_zeros(count * rows);
        if self.factors().is_some() {
            let jobs = vectors.par_chunks(columns).zip(images.par_chunks_mut(rows));
            jobs.for_each(|(x, out)| self.apply_one(x, out));
            return Ok(images);
        }
        let jobs = vectors.par_chunks(LANES * columns.max(1)).zip(images.par_chunks_mut(LANES * rows.max(1)));
        jobs.with_min_len(4).for_each_init(
            || (block::zeros::<f64>(columns), block::zeros(rows)),
            |(x, out), (from, to)| {
                block::pack(from, x);
                self.apply_block(x, out);
                block::unpack(out, to);
            },
        );
        Ok(images)
    }

    /// Sets `out` to the image of each sample of `x`.
    ///
    /// # Panics
    /// If `x` does not have [`columns`](Self::columns) rows or `out` [`rows`](Self::rows).
    #[inline(never)]
    pub fn apply_block<T: Real>(&self, x: &[Row<T>], out: &mut [Row<T>]) {
        assert_eq!((out.len(), x.len()), (self.rows(), self.columns()));
        self.apply_along(x, out, 1);
    }

    /// Adds the image of each sample of `x` to `out`. A sparse operator touches only the rows that it has entries in.
    ///
    /// # Panics
    /// As [`apply_block`](Self::apply_block).
    pub fn add_block<T: Real>(&self, x: &[Row<T>], out: &mut [Row<T>]) {
        assert_eq!((out.len(), x.len()), (self.rows(), self.columns()));
        match &*self.storage {
            Storage::Sparse(entries) => sparse::add(&entries[usize::from(self.transposed)], x, out),
            _ => sparse::add(&self.entries(), x, out),
        }
    }

    /// Applies it along the slowest axis of a block whose faster axes have `inner` rows together.
    pub(crate) fn apply_along<T: Real>(&self, x: &[Row<T>], out: &mut [Row<T>], inner: usize) {
        let side = usize::from(self.transposed);
        match &*self.storage {
            Storage::Sparse(entries) => {
                (0..inner).for_each(|j| sparse::apply(&entries[side], &x[j..], &mut out[j..], [inner; 2]))
            }
            Storage::Dense(single, double) => {
                let x = View::new(flat(x), self.columns(), inner * LANES);
                self.view(T::pick(single, double)).times(x, flat_mut(out));
            }
            Storage::Fast(transform) => {
                (0..inner).for_each(|j| transform.apply(self.transposed, &x[j..], &mut out[j..], inner))
            }
            Storage::Tensor(factors) => tensor::apply(&factors[side], x, out, inner),
        }
    }

    fn view<'a, T: Real>(&self, values: &'a [T]) -> View<'a, T> {
        let view = View::new(values, self.shape[0], self.shape[1]);
        if self.transposed { view.t() } else { view }
    }

    /// This operator applied after `inner`. Two sparse operators give a sparse one.
    pub fn compose(&self, inner: &Self) -> Result<Self> {
        check_size("the inner operator's range", inner.rows(), self.columns())?;
        let (Storage::Sparse(left), Storage::Sparse(right)) = (&*self.storage, &*inner.storage) else {
            return Ok(Self::dense(&product(&self.to_matrix(), &inner.to_matrix())));
        };
        let right = &right[usize::from(inner.transposed)];
        let entries = left[usize::from(self.transposed)].iter().flat_map(|&(i, k, a)| {
            let row = &right[right.partition_point(|entry| entry.0 < k)..];
            row.iter().take_while(move |entry| entry.0 == k).map(move |&(_, j, b)| (i, j, a * b))
        });
        Ok(Self::from_entries(self.rows(), inner.columns(), entries.collect()))
    }

    /// Whether both are sparse, and this one reads only coordinates beyond all that `inner` writes.
    pub fn annuls(&self, inner: &Self) -> bool {
        let (Storage::Sparse(left), Storage::Sparse(right)) = (&*self.storage, &*inner.storage) else {
            return false;
        };
        let (read, written) = (&left[usize::from(!self.transposed)], &right[usize::from(inner.transposed)]);
        read.first().zip(written.last()).is_none_or(|(read, written)| read.0 > written.0)
    }

    /// The trace.
    pub fn trace(&self) -> Result<f64> {
        check_size("the range of an operator with a trace", self.rows(), self.columns())?;
        Ok(self.entries().iter().filter(|entry| entry.0 == entry.1).map(|entry| entry.2).sum())
    }

    /// The Hilbert-Schmidt norm, (Σ ‖T e_k‖²)^½.
    pub fn hilbert_schmidt_norm(&self) -> f64 {
        let mut entries = self.entries();
        entries.sort_by_key(|entry| (entry.0, entry.1));
        let places = entries.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1));
        places.map(|place| place.iter().map(|entry| entry.2).sum::<f64>().powi(2)).sum::<f64>().sqrt()
    }

    /// The operator norm, sup ‖Tx‖ / ‖x‖. It is NaN if an entry is not finite.
    pub fn norm(&self) -> f64 {
        if !self.hilbert_schmidt_norm().is_finite() {
            return f64::NAN;
        }
        match self.as_diagonal() {
            Some(diagonal) => diagonal.iter().fold(0.0, |most, value| value.abs().max(most)),
            None if self.rows().min(self.columns()) == 0 => 0.0,
            None => self.to_matrix().singular_values().max(),
        }
    }
}

impl fmt::Debug for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Operator({} × {})", self.rows(), self.columns())
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    rows: usize,
    columns: usize,
    entries: Vec<Entry>,
}

impl From<Operator> for Stored {
    fn from(operator: Operator) -> Self {
        Self { rows: operator.rows(), columns: operator.columns(), entries: operator.entries() }
    }
}

impl TryFrom<Stored> for Operator {
    type Error = Error;
    fn try_from(Stored { rows, columns, entries }: Stored) -> Result<Self> {
        if rows.max(columns) > 2 * crate::MAX_MODES {
            return Err(Error::Modes(rows.max(columns)));
        }
        let is_dense = 2 * entries.len() > rows * columns && rows.min(columns) > 2;
        let sparse = Self::sparse(rows, columns, entries)?;
        Ok(if is_dense { Self::dense(&sparse.to_matrix()) } else { sparse })
    }
}
