//! Products of whole powers of the variables.

use evolute_core::{BackendError, Expr};

use super::{Pool, Sample, terms};
use crate::config::TUNING;

const HIGHEST_DEGREE: usize = 8;

/// The exponents of so many `variables` whose magnitudes add up to `degree`.
pub(crate) fn exponents(variables: usize, degree: usize, may_divide: bool) -> Vec<Vec<i32>> {
    if variables == 0 {
        return if degree == 0 { vec![Vec::new()] } else { Vec::new() };
    }
    let most = degree as i32;
    let with_last = |last: i32| {
        let others = exponents(variables - 1, degree - last.unsigned_abs() as usize, may_divide);
        others.into_iter().map(move |others| [&others[..], &[last]].concat())
    };
    (if may_divide { -most } else { 0 }..=most).flat_map(with_last).collect()
}

/// The product of `variables` to these `exponents`.
pub(crate) fn monomial(variables: &[usize], exponents: &[i32]) -> Expr {
    let power = |(&variable, &exponent): (&usize, &i32)| match exponent {
        0 => None,
        1 => Some(Expr::variable(variable)),
        _ => Some(Expr::variable(variable).pow(exponent.into())),
    };
    terms::product(variables.iter().zip(exponents).filter_map(power))
}

/// The same over the variables from the first on.
pub(crate) fn power_law(exponents: &[i32]) -> Expr {
    monomial(&Vec::from_iter(0..exponents.len()), exponents)
}

/// The monomials in `variables` that are finite, by degree, from 1 on.
pub(super) fn pool(sample: &Sample<'_>, variables: &[usize]) -> Result<Pool, BackendError> {
    let mut pool = Pool::new(sample);
    for degree in 0..=HIGHEST_DEGREE {
        let all = exponents(variables.len(), degree, sample.operators.divides());
        if degree > 2 && pool.count() + all.len() > TUNING.sparse.most_monomials {
            break;
        }
        let formulas = Vec::from_iter(all.iter().map(|exponents| monomial(variables, exponents)));
        let values = sample.values(&formulas, sample.screened_rows())?;
        for ((formula, values), exponents) in formulas.into_iter().zip(values).zip(all) {
            if values.iter().all(|value| value.is_finite()) {
                let factors = exponents.iter().filter(|exponent| **exponent != 0).count();
                pool.push_factor(formula, &values, degree + factors);
            }
        }
    }
    Ok(pool)
}
