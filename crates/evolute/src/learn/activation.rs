//! Reads the name of an activation, and checks the widths of a network.

use std::str::FromStr;

use evolute_network::DenseShape;

use crate::model::checked_shape;
use crate::{Activation, Error};

impl FromStr for Activation {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = [Self::Mish, Self::Relu, Self::Tanh].into_iter().find(|known| known.name() == name);
        found.ok_or_else(|| Error::Option(format!("unknown activation `{name}`: choose mish, relu or tanh")))
    }
}

impl Activation {
    /// Returns the shape of a network with this activation, if `widths` are within the limits.
    pub(super) fn shape(self, widths: Vec<usize>) -> Result<DenseShape, Error> {
        checked_shape(DenseShape { widths, activation: self.inner() }).map_err(Error::Option)
    }
}
