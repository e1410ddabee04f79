//! One small graph, applied at each of many points. It runs a point at a time, so that its
//! intermediate values stay in the cache however many points there are.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use hilbert::{Operator, Real, Row, block};

use super::expr::{Each, Expr, Op};
use super::run::Operand;
use super::{Function, Program};

impl Expr {
    /// `body` at each of this many points.
    ///
    /// An argument with c coordinates at a point has the width c × `points`: the first coordinate at
    /// all points, then the second, and so on. The result is laid out in the same way.
    pub fn at_each(points: usize, args: &[&Self], body: impl FnOnce(&[Self]) -> Self) -> Self {
        assert!(args.iter().all(|arg| arg.width().is_multiple_of(points)));
        let inputs: Vec<_> = args.iter().map(|arg| Self::input(arg.width() / points)).collect();
        let output = body(&inputs);
        Each::new(points, inputs, output).applied(args)
    }
}

impl Each {
    fn new(points: usize, inputs: Vec<Expr>, output: Expr) -> Arc<Self> {
        let partials = inputs.iter().map(|_| OnceLock::new()).collect();
        let spreads = inputs.iter().map(|_| OnceLock::new()).collect();
        Arc::new(Self { points, inputs, output, compiled: OnceLock::new(), partials, spreads })
    }

    fn applied(self: &Arc<Self>, args: &[&Expr]) -> Expr {
        Expr::node(Op::Each(self.clone()), args, self.points * self.output.width())
    }

    /// The number of points.
    pub fn points(&self) -> usize {
        self.points
    }

    /// The program of one point, whose input is the arguments there end to end.
    pub fn program(&self) -> &Program<1> {
        let substitute = |(output, first): (Expr, usize), input: &Expr, all: &Expr| {
            let own = all.select(first..first + input.width());
            let [output] = Function { inputs: [input.clone()], outputs: [output] }.call([&own]);
            (output, first + input.width())
        };
        let compiled = self.compiled.get_or_init(|| {
            let function = Function::new([self.inputs.iter().map(Expr::width).sum()], |[all]| {
                let used = self.inputs.iter();
                [used.fold((self.output.clone(), 0), |done, input| substitute(done, input, all)).0]
            });
            Box::new(function.compile())
        });
        compiled.downcast_ref().expect("only a program is kept there")
    }

    /// The share of `above` that goes to argument `index`.
    pub(super) fn partial(&self, args: &[Expr], index: usize, above: &Expr) -> Expr {
        let (input, points, mut args) = (&self.inputs[index], self.points, Vec::from_iter(args));
        if self.output.width() == 1 {
            // One gradient then serves every cotangent.
            let gradient = || Self::new(points, self.inputs.clone(), self.output.gradient(input));
            let rows = input.width() * points;
            let spread = self.spreads[index].get_or_init(|| {
                Operator::sparse(rows, points, (0..rows).map(|row| (row, row % points, 1.0)))
                    .expect("the entries are within the operator")
            });
            return self.partials[index].get_or_init(gradient).applied(&args) * above.apply(spread);
        }
        let pulled = self.partials[index].get_or_init(|| {
            let cotangent = Expr::input(self.output.width());
            let output = self.output.pull_back(&cotangent, input);
            Self::new(points, self.inputs.iter().cloned().chain([cotangent]).collect(), output)
        });
        args.push(above);
        pulled.applied(&args)
    }

    pub(super) fn run<T: Real>(&self, args: &[Operand<T>], out: &[Cell<Row<T>>]) {
        let program = self.program();
        let (mut input, mut scratch) = (block::zeros(program.input_widths()[0]), Vec::new());
        for point in 0..self.points {
            let mut rest = &mut input[..];
            for (arg, own) in args.iter().zip(&self.inputs) {
                let rows = rest.split_off_mut(..own.width()).expect("the input holds every argument");
                arg.gather(point, self.points, rows);
            }
            let [result] = program.run([&input], &mut scratch);
            hilbert::vectorised!(for (row, value) in out[point..].iter().step_by(self.points).zip(result) {
                row.set(*value);
            });
        }
    }
}
