//! Turns a script into passes over the arrays.
//!
//! Whatever is the same on every row is computed once, on the host and in float64. A value that
//! needs the result of a reduction waits for a later pass.

use evolute_core::{Definition, Expr, Node, Pass, Precision, Script, Steps, reference};

fn formula(definition: &Definition) -> Option<&Expr> {
    match definition {
        Definition::Argument(_) => None,
        Definition::Value(expr) | Definition::Reduced(_, expr) => Some(expr),
    }
}

/// Returns the formula of each definition that has one, and then the outputs.
pub(super) fn formulas(script: &Script) -> impl Iterator<Item = &Expr> {
    script.definitions.iter().filter_map(formula).chain(&script.outputs)
}

/// Eliminates common subexpressions: the result has a definition for each repeated subtree, and none that
/// only renames another.
pub(super) fn sharing(script: &Script) -> Script {
    let count = script.definitions.len();
    let Steps { shared, outputs, .. } = Steps::of(&formulas(script).cloned().collect::<Vec<_>>(), count);
    let mut definitions = Vec::new();
    let mut places = vec![0; count + shared.len()];
    let mut placed = 0;
    // Shared values are in the order of their first use, so each can go just before that.
    let mut renumbered = |expr: Expr, definitions: &mut Vec<Definition>, places: &mut [usize]| {
        let last = expr.variables().max().unwrap_or(0);
        while count + placed <= last && placed < shared.len() {
            definitions.push(Definition::Value(shared[placed].renumber(|variable| places[variable])));
            places[count + placed] = definitions.len() - 1;
            placed += 1;
        }
        expr.renumber(|variable| places[variable])
    };
    let mut formulas = outputs.into_iter();
    for (variable, definition) in script.definitions.iter().enumerate() {
        let mut next = || renumbered(formulas.next().expect("one for each"), &mut definitions, &mut places);
        let definition = match definition {
            Definition::Argument(_) => definition.clone(),
            Definition::Value(_) => Definition::Value(next()),
            Definition::Reduced(reduction, _) => Definition::Reduced(*reduction, next()),
        };
        places[variable] = if let Definition::Value(expr) = &definition
            && let [Node::Var(other)] = expr.nodes()
        {
            *other as usize
        } else {
            definitions.push(definition);
            definitions.len() - 1
        };
    }
    let outputs = formulas.map(|expr| renumbered(expr, &mut definitions, &mut places)).collect();
    Script { definitions, outputs }
}

/// What a value depends on.
#[derive(Clone, Copy, Default)]
pub(super) struct Dependence {
    /// Whether it differs from row to row.
    pub varies: bool,
    /// The passes that must end before it can be computed.
    pub passes: usize,
}

/// A script whose arguments are each known to be an array or a scalar.
pub(super) struct PassSchedule<'a> {
    script: &'a Script,
    dependences: Vec<Dependence>,
}

/// One pass, and where it meets the script's variables.
pub(super) struct Stage {
    pub pass: Pass,
    /// The argument that each input is.
    pub inputs: Vec<usize>,
    /// The variable that each reduction is.
    pub reduced: Vec<usize>,
}

impl<'a> PassSchedule<'a> {
    pub fn new(script: &'a Script, is_array: impl Fn(usize) -> bool) -> Self {
        let mut plan = Self { script, dependences: Vec::new() };
        for (variable, definition) in script.definitions.iter().enumerate() {
            plan.dependences.push(match definition {
                Definition::Argument(_) => Dependence { varies: is_array(variable), passes: 0 },
                Definition::Value(expr) => plan.dependence(expr),
                Definition::Reduced(_, expr) => {
                    Dependence { varies: false, passes: plan.dependence(expr).passes + 1 }
                }
            });
        }
        plan
    }

    pub fn dependence(&self, expr: &Expr) -> Dependence {
        expr.variables().map(|variable| self.dependences[variable]).fold(Dependence::default(), |a, b| {
            Dependence { varies: a.varies || b.varies, passes: a.passes.max(b.passes) }
        })
    }

    /// Returns the passes that the reductions take.
    pub fn passes(&self) -> usize {
        self.dependences.iter().map(|dependence| dependence.passes).max().unwrap_or(0)
    }

    /// Fills in the numbers that can be computed once `passes` passes have ended.
    pub fn compute_scalars(&self, passes: usize, numbers: &mut [f64]) {
        for (variable, (definition, dependence)) in
            self.script.definitions.iter().zip(&self.dependences).enumerate()
        {
            if let Definition::Value(expr) = definition
                && !dependence.varies
                && dependence.passes == passes
            {
                numbers[variable] = reference::value(expr, numbers);
            }
        }
    }

    /// Returns the pass that follows `passes` others: it gives `arrays`, and the reductions that are ready.
    pub fn stage(&self, passes: usize, arrays: &[&Expr], numbers: &[f64], precision: Precision) -> Stage {
        let definitions = &self.script.definitions;
        let count = definitions.len();
        let mut outputs = arrays.to_vec();
        let mut reductions = Vec::new();
        let mut reduced = Vec::new();
        for (variable, definition) in definitions.iter().enumerate() {
            if let Definition::Reduced(reduction, expr) = definition
                && self.dependences[variable].passes == passes + 1
            {
                outputs.push(expr);
                reductions.push(*reduction);
                reduced.push(variable);
            }
        }
        let mut is_read = vec![false; count];
        outputs.iter().flat_map(|expr| expr.variables()).for_each(|variable| is_read[variable] = true);
        let mut inputs = Vec::new();
        let mut steps = Vec::new();
        for variable in (0..count).rev().filter(|&variable| self.dependences[variable].varies) {
            match formula(&definitions[variable]) {
                _ if !is_read[variable] => {}
                None => inputs.push(variable),
                Some(expr) => {
                    expr.variables().for_each(|read| is_read[read] = true);
                    steps.push((variable, expr));
                }
            }
        }
        steps.reverse();

        let mut scalars = Vec::new();
        let exprs = steps.iter().map(|(_, expr)| *expr).chain(outputs);
        let exprs: Vec<Expr> = exprs.map(|expr| self.hoisted(expr, numbers, &mut scalars)).collect();
        let order = inputs.iter().copied().chain(count..count + scalars.len());
        let mut places = vec![0; count + scalars.len()];
        order
            .chain(steps.iter().map(|(variable, _)| *variable))
            .zip(0..)
            .for_each(|(at, place)| places[at] = place);
        let mut shared: Vec<Expr> =
            exprs.iter().map(|expr| expr.renumber(|variable| places[variable])).collect();
        let outputs = shared.split_off(steps.len());
        let steps = Steps { columns: inputs.len() + scalars.len(), shared, outputs };
        Stage { pass: Pass { steps, scalars, reductions, precision }, inputs, reduced }
    }

    /// Hoists each largest subtree of `expr` that does not vary into `scalars`, which are numbered after the
    /// script's variables. Bare constants and comparisons stay.
    fn hoisted(&self, expr: &Expr, numbers: &[f64], scalars: &mut Vec<f64>) -> Expr {
        let mut varies = vec![false; expr.size()];
        for (position, (&node, arguments)) in expr.nodes().iter().zip(expr.arguments()).enumerate() {
            varies[position] = match node {
                Node::Var(variable) => self.dependences[variable as usize].varies,
                _ => arguments[..node.arity()].iter().any(|&argument| varies[argument]),
            };
        }
        let mut nodes = Vec::new();
        let mut end = expr.size();
        while let Some(position) = end.checked_sub(1) {
            let node = expr.nodes()[position];
            let stays = match node {
                Node::Const(_) => true,
                Node::Op(op) if op.is_comparison() => true,
                _ => varies[position],
            };
            if stays {
                nodes.push(node);
                end = position;
            } else {
                nodes.push(Node::Var((numbers.len() + scalars.len()) as u32));
                scalars.push(reference::value(&expr.subtree(position), numbers));
                end = expr.span(position).start;
            }
        }
        nodes.reverse();
        Expr::new(nodes)
    }
}
