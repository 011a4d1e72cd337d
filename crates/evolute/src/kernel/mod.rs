//! Formulas over whole arrays, fused so that no intermediate value reaches memory.
//!
//! A [`Kernel`] is a parsed script. A [`call`] binds it to [arguments](mod@array) and chooses the device, and
//! [`plan`] then splits it into passes over the arrays. It takes one pass, and one more for each reduction that a
//! later value needs.

mod array;
mod call;
mod plan;

use evolute_core::{Definition, Expr, Op, Reduction, Script};

pub use array::{Argument, DeviceArray, Float};
pub use call::{KernelCall, KernelOutput};

use crate::{Device, Error};

/// The most arguments in one check of them, which bounds its depth.
const TERMS: usize = 128;

/// A formula over arrays, which runs in one pass on the CPU's vector units or on a GPU.
///
/// The text is any number of assignments, on lines or after `;`, and last the outputs, between
/// commas. Every name that is not assigned is an argument: an array, or a scalar that stands for
/// the same value on every row. `sum`, `min` and `max` of one value reduce it to a number.
///
/// ```
/// use evolute::{Device, Kernel, KernelOutput};
///
/// let kernel = Kernel::new("r = sqrt(x**2 + y**2); r*scale, max(r)", Device::Auto)?;
/// let (xs, ys) = (vec![3.0, 5.0], vec![4.0, 12.0]);
/// let call = kernel.call::<f64>([("x", (&xs).into()), ("y", (&ys).into()), ("scale", 2.0.into())])?;
/// let [KernelOutput::Array(scaled), KernelOutput::Number(longest)] = &call.run()?[..] else { panic!() };
/// assert_eq!((&scaled[..], *longest), (&[10.0, 26.0][..], 13.0));
/// # Ok::<(), evolute::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Kernel {
    script: Script,
    /// The reductions that are NaN if an argument is not finite.
    guards: Vec<usize>,
    device: Device,
}

impl Kernel {
    /// Reads `text`. [`Device::Auto`] follows arguments that are on a device, and otherwise takes
    /// the CPU unless the formula is long enough to repay copying the arrays to a GPU.
    pub fn new(text: &str, device: Device) -> Result<Self, Error> {
        let script = Script::parse(text).map_err(|(line, error)| {
            Error::Formula(if text.contains('\n') {
                format!("line {line}: {error}")
            } else {
                error.to_string()
            })
        })?;
        Ok(Self::of(&script, device))
    }

    fn of(script: &Script, device: Device) -> Self {
        Self { script: plan::sharing(script), guards: Vec::new(), device }
    }

    /// Makes the kernel over the arguments `names` that gives `outputs`.
    pub(crate) fn over<'a>(names: impl Iterator<Item = &'a str>, outputs: &[Expr], device: Device) -> Self {
        let definitions = names.map(|name| Definition::Argument(name.to_owned())).collect();
        Self::of(&Script { definitions, outputs: outputs.to_vec() }, device)
    }

    /// Makes a NaN or an infinity in any argument an error. The check is part of the same pass.
    pub fn finite_only(mut self) -> Self {
        for arguments in self.variables().map(|(variable, _)| variable).collect::<Vec<_>>().chunks(TERMS) {
            let product = arguments.iter().fold(Expr::constant(0.0), |zero, &at| zero * Expr::variable(at));
            self.guards.push(self.script.definitions.len());
            self.script.definitions.push(Definition::Reduced(Reduction::Sum, product));
        }
        self
    }

    /// Adds a last output, which is 0 if the arguments at some places all lie between a low and a high bound.
    /// It is computed in the same pass.
    #[doc(hidden)]
    pub fn checking_bounds(mut self, bounds: &[(usize, f64, f64)]) -> Self {
        let variables: Vec<usize> = self.variables().map(|(variable, _)| variable).collect();
        let abs = |value: Expr| value.apply(Op::Abs, &[]);
        let mut total = Expr::constant(0.0);
        for bounds in bounds.chunks(TERMS) {
            let mut outside = Expr::constant(0.0);
            for &(place, low, high) in bounds {
                let centre = Expr::constant(low.midpoint(high));
                let radius = Expr::constant((high - low) / 2.0);
                let excess = abs(Expr::variable(variables[place]) - centre) - radius;
                // This is twice `max(excess, 0)`, in cheaper operators.
                outside = outside + (abs(excess.clone()) + excess);
            }
            total = total + Expr::variable(self.script.definitions.len());
            self.script.definitions.push(Definition::Reduced(Reduction::Sum, outside));
        }
        self.script.outputs.push(total);
        self
    }

    /// Returns the names of the arguments, in the order in which they first appear.
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.variables().map(|(_, name)| name)
    }

    /// Checks `arguments` and opens the device, to compute in `T`. Arrays on the host may be of the
    /// other precision, and are converted as they are read.
    pub fn call<'a, 'n, T: Float>(
        &'a self,
        arguments: impl IntoIterator<Item = (&'n str, Argument<'a>)>,
    ) -> Result<KernelCall<'a, T>, Error> {
        KernelCall::new(self, arguments.into_iter().collect(), None)
    }

    /// Returns the number of operators, variables and constants.
    fn size(&self) -> usize {
        plan::formulas(&self.script).map(Expr::size).sum()
    }

    /// Returns each argument's variable and name.
    fn variables(&self) -> impl Iterator<Item = (usize, &str)> {
        self.script.definitions.iter().enumerate().filter_map(|(variable, definition)| match definition {
            Definition::Argument(name) => Some((variable, name.as_str())),
            _ => None,
        })
    }
}
