//! The parts of a graph that are a function of one number, however they are spelt.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Function;
use super::expr::{Expr, Op, ordered_by};
use crate::{Binary, Unary};

/// A function that acts on each coordinate of one node, with nothing but constants beside it.
#[derive(Clone, Debug)]
pub struct Curve {
    /// That node.
    pub argument: Expr,
    /// The function's value.
    pub value: Expr,
    /// The function, of an argument whose coordinates are all one number.
    pub shape: Function<1>,
    /// Whether it is made of sums and products alone.
    pub is_polynomial: bool,
    /// Whether it has a `step`.
    pub has_step: bool,
}

impl Curve {
    /// Its value where the argument is moved by `offset`.
    pub fn moved(&self, offset: &Expr) -> Expr {
        let own = Function { inputs: [self.argument.clone()], outputs: [self.value.clone()] };
        own.call([&(&self.argument + offset)])[0].clone()
    }

    /// Whether it is a polynomial of degree 2.
    pub fn is_parabola(&self) -> bool {
        let Function { inputs: [number], outputs: [value] } = &self.shape;
        self.is_polynomial && value.sum().gradient(number).is_affine_in(number)
    }
}

/// What is known of a node, as a function of its root.
#[derive(Clone)]
struct Link<'a> {
    root: &'a Expr,
    shape: Expr,
    is_polynomial: bool,
    has_step: bool,
}

impl Expr {
    /// The longest curves in it that are not straight, each after those that it reads.
    pub fn curves(&self) -> Vec<Curve> {
        // A surrogate counts as what it is differentiated as, since its value may be spelt with kinks that cancel.
        let order = ordered_by(std::slice::from_ref(self), |node| {
            &node.0.args[usize::from(matches!(node.0.op, Op::Surrogate))..]
        });
        let number = Self::input(1);
        let (mut links, mut ends) = (FxHashMap::<usize, Link>::default(), FxHashSet::from_iter([self.id()]));
        for &node in order.iter().filter(|node| node.as_constant().is_none()) {
            let below: Vec<_> = node.0.args.iter().filter_map(|arg| links.get(&arg.id())).collect();
            let goes_on = matches!(node.0.op, Op::Unary(_) | Op::Binary(_))
                && below.first().map(|link| link.root.id()) == below.last().map(|link| link.root.id());
            let link = match below.first().filter(|_| goes_on) {
                Some(first) => {
                    let shape = |arg| links.get(&Self::id(arg)).map_or(arg, |link| &link.shape);
                    let is_ring = matches!(node.0.op, Op::Binary(Binary::Add | Binary::Sub | Binary::Mul));
                    Link {
                        root: first.root,
                        shape: node.with_args(&node.0.args.iter().map(shape).collect::<Vec<_>>()),
                        is_polynomial: is_ring && below.iter().all(|link| link.is_polynomial),
                        has_step: matches!(node.0.op, Op::Unary(Unary::Step))
                            || below.iter().any(|link| link.has_step),
                    }
                }
                None => {
                    ends.extend(node.0.args.iter().map(Self::id));
                    Link { root: node, shape: number.clone(), is_polynomial: true, has_step: false }
                }
            };
            links.insert(node.id(), link);
        }
        let curve = |node: &Self| {
            let link = links.get(&node.id()).filter(|link| !link.shape.is_affine_in(&number))?;
            let &Link { is_polynomial, has_step, .. } = link;
            let shape = Function { inputs: [number.clone()], outputs: [link.shape.clone()] };
            Some(Curve { argument: link.root.clone(), value: node.clone(), shape, is_polynomial, has_step })
        };
        order.into_iter().filter(|node| ends.contains(&node.id())).filter_map(curve).collect()
    }
}
