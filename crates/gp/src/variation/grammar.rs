//! Random formulas over the allowed operators, with constants that suit the data.

use std::array::from_fn;
use std::borrow::Cow;
use std::ops::Range;

use evolute_core::{Algebra, Domain, Expr, Family, Monotonicity, Node, Op, OwnedData, Rng, reference};

use crate::config::{Operators, Settings, TUNING};
use crate::data::{Spacing, hidden_divisors, median, stratified_sample};
use crate::dimensions::{Dimension, Dimensions, Products};
use crate::genome::{Genome, Template};

/// Rows on which a part of a formula is tried, to learn its size before a function is put round it.
const TRIAL_ROWS: usize = 6;

/// The material of formulas: the operators, the variables, and what is known of their values.
#[derive(Clone)]
pub(crate) struct Grammar {
    pub genome: Genome,
    pub operators: Operators,
    pub algebra: Algebra,
    /// The columns that vary, or the first if none does.
    pub variables: Vec<usize>,
    /// The variables that are positive on every row.
    pub positive: Vec<usize>,
    /// Which hole of a template it makes formulas for.
    pub hole: usize,
    /// If it keeps the columns' dimensions, what it does that with.
    pub products: Option<Products>,
    /// The operators that are drawn alike, and the functions among them.
    common: Vec<Op>,
    functions: Vec<Op>,
    /// The functions that are seldom drawn.
    rare: Vec<Op>,
    trial_rows: Vec<Vec<f64>>,
    /// The number of rows from which those were taken.
    rows: usize,
}

/// Where the values of a subtree lie.
#[derive(Clone, Copy)]
pub(crate) struct Spread {
    pub mean: f64,
    /// Its value on a random row.
    pub example: f64,
    pub least: f64,
    pub most: f64,
}

impl Spread {
    pub fn width(&self) -> f64 {
        self.most - self.least
    }

    pub fn size(&self) -> f64 {
        self.most.abs().max(self.least.abs())
    }
}

impl Grammar {
    pub fn new(rows: &OwnedData, settings: &Settings) -> Self {
        let Settings { genome, operators, .. } = settings;
        let varies = |column: &usize| rows.columns[*column].iter().any(|x| *x != rows.columns[*column][0]);
        let mut variables: Vec<usize> = (0..rows.inputs().len()).filter(varies).collect();
        if variables.is_empty() {
            variables.push(0);
        }
        let positive = variables
            .iter()
            .copied()
            .filter(|&column| rows.columns[column].iter().all(|x| *x > 0.0))
            .collect();
        let rare = operators.rare();
        let is_common = |op: &Op| !rare.contains(op) && !operators.reserved().contains(op);
        Self {
            genome: genome.clone(),
            operators: operators.clone(),
            algebra: Algebra::new(
                rows.inputs().iter().map(|column| column.iter().all(|x| *x >= 0.0)).collect(),
            )
            .keeping_products(settings.rules.dimensions.is_some()),
            hole: 0,
            products: None,
            common: operators.ops().iter().copied().filter(is_common).collect(),
            functions: operators.functions().into_iter().filter(is_common).collect(),
            rare,
            rows: rows.count(),
            trial_rows: (0..rows.count().min(64)).map(|row| rows.row(row)).collect(),
            variables,
            positive,
        }
    }

    /// A grammar for each hole of `template`, whose variables are the hole's arguments. Their values are
    /// those that they have on `rows` under the constants of `genotype`.
    pub fn of_holes(
        template: &Template,
        genotype: &Expr,
        rows: &OwnedData,
        algebra: &Algebra,
        settings: &Settings,
    ) -> Vec<Self> {
        let all = Self {
            algebra: algebra.clone(),
            rows: rows.count(),
            ..Self::new(&argument_rows(template, genotype, rows), settings)
        };
        let of_hole = |hole: usize| {
            let arguments = template.arguments(hole);
            let positive =
                all.positive.iter().copied().filter(|variable| arguments.contains(variable)).collect();
            Self { hole, positive, variables: arguments.collect(), ..all.clone() }
        };
        (0..template.arities.len()).map(of_hole).collect()
    }

    /// This grammar keeping `dimensions`, if a formula can and could fail to.
    pub fn keeping(&self, dimensions: &Dimensions) -> Option<Self> {
        if dimensions.inputs.iter().all(|dimension| dimension.is_pure()) {
            return None;
        }
        let typical = |column: usize| {
            let sizes = self.trial_rows.iter().map(|row| row[column].abs()).filter(|size| *size > 0.0);
            median(sizes.collect()).unwrap_or(1.0)
        };
        let typical = (0..dimensions.inputs.len()).map(typical).collect();
        let products = Products::new(dimensions, &self.variables, &self.positive, typical);
        products.reaches_target().then(|| Self { products: Some(products), ..self.clone() })
    }

    /// The positions of the part of `genotype` that it varies: one hole of a template, or else all.
    pub fn span(&self, genotype: &Expr) -> Range<usize> {
        self.genome.span(genotype, self.hole)
    }

    /// The part of `genotype` that it varies.
    pub fn part<'e>(&self, genotype: &'e Expr) -> Cow<'e, Expr> {
        self.genome.part(genotype, self.hole)
    }

    /// `genotype` with this `part` in place of its own.
    pub fn with_part(&self, genotype: &Expr, part: Expr) -> Expr {
        self.genome.with_part(genotype, self.hole, part)
    }

    /// With this `chance`, the products that keep dimensions, if this grammar keeps them.
    pub fn products_by_chance(&self, chance: f64, rng: &mut Rng) -> Option<&Products> {
        let products = self.products.as_ref()?;
        if rng.chance(chance) { Some(products) } else { None }
    }

    /// `expr` without a dimension, if this grammar keeps dimensions.
    pub fn pure(&self, expr: Expr, rng: &mut Rng) -> Expr {
        let repaired =
            self.products.as_ref().and_then(|products| products.repair(&expr, Dimension::default(), rng));
        repaired.unwrap_or(expr)
    }

    /// The normal form of `expr`, with a coefficient wherever one can matter.
    pub fn parametrise(&self, expr: &Expr) -> Option<Expr> {
        self.genome.rewrite(expr, |part| self.algebra.parametrise(part))
    }

    /// A variable. If the grammar keeps dimensions, now and then the difference or sum of two of one dimension.
    pub fn variable(&self, rng: &mut Rng) -> Expr {
        let column = *rng.pick(&self.variables);
        match self.products_by_chance(0.25, rng).and_then(|products| products.twin(column, rng)) {
            Some(twin) => Expr::variable(column) + Expr::variable(twin) * *rng.pick(&[-1.0, -1.0, 1.0]),
            None => Expr::variable(column),
        }
    }

    /// A random operator.
    pub fn operator(&self, rng: &mut Rng) -> Op {
        self.rare_by_chance(rng).unwrap_or_else(|| *rng.pick(&self.common))
    }

    fn rare_by_chance(&self, rng: &mut Rng) -> Option<Op> {
        (!self.rare.is_empty() && rng.chance(TUNING.sources.piecewise_share)).then(|| *rng.pick(&self.rare))
    }

    /// Whether `genotype` has a wave that is too fast for the rows to resolve.
    pub fn has_fast_wave(&self, genotype: &Expr) -> bool {
        let is_wave = |position: &usize| matches!(genotype.nodes()[*position], Node::Op(Op::Sin | Op::Cos));
        (0..genotype.size()).filter(is_wave).any(|position| {
            let angle = genotype.subtree(position - 1);
            let angles = self.trial_rows.iter().map(|row| reference::value(&angle, row)).collect();
            Spacing::of(angles)
                .is_some_and(|spacing| spacing.cycles_per_row(self.rows) > TUNING.forms.most_cycles_per_row)
        })
    }

    /// Whether a divisor of `genotype` passes through zero under an `abs` or an even power, where its own sign hides that.
    pub fn has_hidden_pole(&self, genotype: &Expr) -> bool {
        hidden_divisors(genotype).into_iter().any(|root| {
            let divisor = genotype.subtree(root);
            let is_negative = |row: &Vec<f64>| reference::value(&divisor, row) < 0.0;
            let first = is_negative(&self.trial_rows[0]);
            self.trial_rows.iter().any(|row| is_negative(row) != first)
        })
    }

    /// Where the values of `expr` lie, by a few random rows.
    pub fn spread(&self, expr: &Expr, rng: &mut Rng) -> Spread {
        let mut spread = Spread { mean: 0.0, example: 0.0, least: f64::INFINITY, most: f64::NEG_INFINITY };
        let first = rng.below(self.trial_rows.len());
        let rows = from_fn(|place| &self.trial_rows[(first + place) % self.trial_rows.len()][..]);
        for value in values_on::<TRIAL_ROWS>(expr, rows) {
            spread = Spread {
                mean: spread.mean + value / TRIAL_ROWS as f64,
                example: value,
                least: spread.least.min(value),
                most: spread.most.max(value),
            };
        }
        spread
    }

    /// `left` times or over `right`.
    pub fn product(&self, left: Expr, right: Expr, rng: &mut Rng) -> Expr {
        if self.operators.divides() && rng.chance(0.4) { left / right } else { left * right }
    }

    /// A product of a few variables to small whole powers.
    pub fn monomial(&self, rng: &mut Rng) -> Expr {
        if let Some(group) = self.products_by_chance(0.6, rng).and_then(|products| products.group(rng)) {
            return group;
        }
        let mut product = Expr::constant(1.0);
        for index in 0..rng.pick_weighted(&[(1, 5.0), (2, 4.0), (3, 1.5), (4, 0.5)]) {
            let factor = if rng.chance(0.2) { self.variable(rng).pow(2.0) } else { self.variable(rng) };
            product = if index == 0 && rng.chance(0.8) { factor } else { self.product(product, factor, rng) };
        }
        product
    }

    /// A random formula with about `parts` monomials and functions in it.
    pub fn tree(&self, parts: usize, rng: &mut Rng) -> Expr {
        if parts <= 1 {
            let lone = if self.products.is_some() { 0.25 } else { 0.5 };
            return if rng.chance(lone) { self.variable(rng) } else { self.monomial(rng) };
        }
        if rng.chance(0.5) {
            return self.wrap(self.tree(parts - 1, rng), rng);
        }
        let left = 1 + rng.below(parts - 1);
        self.combine(self.tree(left, rng), self.tree(parts - left, rng), rng)
    }

    /// A sum or product of two formulas.
    pub fn combine(&self, left: Expr, right: Expr, rng: &mut Rng) -> Expr {
        if rng.chance(0.5) {
            return self.product(left, right, rng);
        }
        let weight = if rng.chance(0.5) {
            1.0
        } else {
            self.spread(&left, rng).size() / self.spread(&right, rng).size() * rng.uniform(0.1, 1.0)
        };
        left + right * (rng.sign() * weight)
    }

    /// A random function, power or shift of `inner`.
    pub fn wrap(&self, inner: Expr, rng: &mut Rng) -> Expr {
        if let Some(op) = self.rare_by_chance(rng) {
            return self.call(op, inner, rng);
        }
        let choice = rng.below(self.functions.len() + 4);
        let Some(&op) = self.functions.get(choice) else {
            let spread = self.spread(&inner, rng);
            return match choice - self.functions.len() {
                0 if self.operators.divides() => {
                    Expr::constant(1.0) / self.away_from_zero(inner, spread, rng)
                }
                1 if self.operators.has(Op::Pow) && rng.chance(0.3) => {
                    // With `exp` there, a constant base would only be a second spelling of it.
                    let base = if self.operators.has(Op::Exp) || rng.chance(0.5) {
                        self.variable(rng)
                    } else {
                        Expr::constant(2.0)
                    };
                    base.apply(Op::Pow, &[&(inner * (rng.sign() / spread.size()))])
                }
                1 if self.operators.has(Op::Pow) => {
                    self.away_from_zero(inner, spread, rng).pow(rng.uniform(-2.0, 3.0))
                }
                2 => inner - if rng.chance(0.5) { spread.example } else { rng.sign() },
                _ => (inner - if rng.chance(0.3) { spread.example } else { 0.0 }).pow(2.0),
            };
        };
        self.call(op, inner, rng)
    }

    /// `op` of `inner`, scaled and shifted at random into the range where `op` bends.
    pub fn call(&self, op: Op, inner: Expr, rng: &mut Rng) -> Expr {
        let inner = if op.family() == Family::Root || op.arity() > 1 { inner } else { self.pure(inner, rng) };
        let spread = self.spread(&inner, rng);
        let natural = rng.chance(0.4) && (0.05..30.0).contains(&spread.size());
        match op {
            Op::Where => {
                let other = self.tree(1, rng);
                let test = self.variable(rng);
                let threshold = if rng.chance(0.7) {
                    Expr::constant(self.spread(&test, rng).example)
                } else {
                    self.variable(rng)
                };
                test.apply(Op::Less, &[&threshold]).apply(op, &[&inner, &other])
            }
            Op::Min | Op::Max => inner.apply(
                op,
                &[&if rng.chance(0.5) { Expr::constant(spread.example) } else { self.tree(1, rng) }],
            ),
            Op::Voigt | Op::Defined(_) if op.arity() > 1 => {
                let other =
                    |_| if rng.chance(0.6) { self.tree(1, rng) } else { Expr::constant(rng.normal().exp()) };
                let mut arguments: Vec<Expr> = (1..op.arity()).map(other).collect();
                arguments.insert(rng.below(op.arity()), if natural { inner } else { inner / spread.size() });
                arguments.remove(0).apply(op, &Vec::from_iter(&arguments))
            }
            _ if op.properties().domain == Domain::Positive => {
                self.away_from_zero(inner, spread, rng).apply(op, &[])
            }
            _ if op.properties().domain == Domain::WithinOne => {
                (inner * (rng.uniform(0.3, 0.8) / spread.size())).apply(op, &[])
            }
            _ if natural => (inner * (rng.sign() * rng.pick(&[1.0, 1.0, 1.0, 0.5, 2.0]))).apply(op, &[]),
            _ => {
                let octaves =
                    if matches!(op.properties().monotonicity, Monotonicity::Wave { .. }) { 5.0 } else { 2.5 };
                let rate = rng.sign() * rng.uniform(-0.5, octaves).exp2();
                let argument = if rng.chance(0.5) {
                    inner * (rate / spread.size())
                } else {
                    (inner - spread.example) * (rate / spread.width())
                };
                argument.apply(op, &[])
            }
        }
    }

    /// `inner`, or its negative, shifted if need be so that it is likely to be positive.
    fn away_from_zero(&self, inner: Expr, spread: Spread, rng: &mut Rng) -> Expr {
        let margin = spread.width() * rng.uniform(-2.0, 2.0).exp2();
        match rng.below(4) {
            0 | 1 if spread.least >= 0.0 => inner,
            0 | 1 if spread.most <= 0.0 => inner * -1.0,
            0 | 2 => inner + (margin - spread.least),
            _ => inner * -1.0 + (spread.most + 2.0 * margin),
        }
    }
}

/// The values of every hole's arguments on the first few `rows`, in each of its calls in turn.
fn argument_rows(template: &Template, genotype: &Expr, rows: &OwnedData) -> OwnedData {
    const TRIED: usize = 256;
    let sample = stratified_sample(rows, TRIED);
    let points: Vec<Vec<f64>> = (0..sample.count()).map(|row| sample.row(row)).collect();
    let values = |calls: &Vec<Expr>| {
        points.iter().zip(calls.iter().cycle()).map(|(point, call)| reference::value(call, point)).collect()
    };
    let columns = template.argument_formulas(genotype).iter().map(values).collect();
    OwnedData { columns, loss: Default::default(), ..sample.into_owned() }
}

/// The values of `expr` on a few `rows`. Each operator is looked up once for all of them.
fn values_on<const COUNT: usize>(expr: &Expr, rows: [&[f64]; COUNT]) -> [f64; COUNT] {
    let mut stack: Vec<[f64; COUNT]> = Vec::with_capacity(8);
    for &node in expr.nodes() {
        let first = stack.len() - node.arity();
        let values = match (node, &stack[first..]) {
            (Node::Const(value), _) => [value; COUNT],
            (Node::Var(column), _) => rows.map(|row| row[column as usize]),
            (Node::Op(Op::Add), [a, b]) => from_fn(|row| a[row] + b[row]),
            (Node::Op(Op::Mul), [a, b]) => from_fn(|row| a[row] * b[row]),
            (Node::Op(Op::Div), [a, b]) => from_fn(|row| a[row] / b[row]),
            (Node::Op(Op::Pow), [a, b]) if *b == [2.0; COUNT] => a.map(|a| a * a),
            (Node::Op(op), arguments) => from_fn(|row| {
                op.value(from_fn(|place| arguments.get(place).map_or(0.0, |values| values[row])))
            }),
        };
        stack.truncate(first);
        stack.push(values);
    }
    stack[0]
}
