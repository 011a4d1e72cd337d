//! Reads the user's operators, which may call each other in any order.

use evolute_core::{Defined, Node, ParseErrorKind, Signature};

use super::unreadable;
use crate::Error;
use crate::data::names;
use crate::error::list;

const MOST_DEFINITIONS: usize = 50;

/// Returns the operators, each after those that it calls.
pub(crate) fn read(texts: &[String]) -> Result<Vec<Defined>, Error> {
    if texts.len() > MOST_DEFINITIONS {
        return Err(Error::Option(format!(
            "there are {} definitions, and the most is {MOST_DEFINITIONS}",
            texts.len()
        )));
    }
    let mut signatures: Vec<Signature<'_>> = Vec::new();
    for text in texts {
        let signature = Signature::parse(text)
            .map_err(|error| unreadable("a definition", &error, &mut std::iter::empty()))?;
        if let Some(name) =
            signature.arguments.iter().chain([&signature.name]).find(|name| !names::is_safe(name))
        {
            return Err(Error::Formula(format!(
                "a definition cannot use the name `{name}`: choose one in ASCII that is no function and no word of Python's"
            )));
        } else if signatures.iter().any(|earlier| earlier.name == signature.name) {
            return Err(Error::Formula(format!("`{}` is defined twice", signature.name)));
        }
        signatures.push(signature);
    }
    let mut defined = Vec::new();
    for signature in &signatures {
        define(signature, &signatures, &mut Vec::new(), &mut defined)?;
    }
    Ok(defined)
}

/// Adds `signature` to `defined`, after all that it calls. The `callers` are waiting for it.
fn define<'a>(
    signature: &Signature<'a>,
    signatures: &[Signature<'a>],
    callers: &mut Vec<&'a str>,
    defined: &mut Vec<Defined>,
) -> Result<(), Error> {
    let name = signature.name;
    if let Some(first) = callers.iter().position(|caller| *caller == name) {
        let others = &callers[first + 1..];
        let through = if others.is_empty() {
            String::new()
        } else {
            format!(" through {}", list(others.iter().copied()))
        };
        return Err(Error::Formula(format!(
            "the definition of `{name}` is recursive: it calls itself{through}"
        )));
    }
    callers.push(name);
    while defined.iter().all(|known| known.name() != name) {
        let find = |called: &str| signatures.iter().find(|other| other.name == called);
        match signature.body(defined) {
            Ok(body) => {
                // Until a definition is read, its name still calls the special function that it hides.
                let hiding = body.nodes().iter().find_map(|node| match node {
                    Node::Op(op) if op.is_special() => find(op.name()),
                    _ => None,
                });
                if let Some(hiding) = hiding {
                    define(hiding, signatures, callers, defined)?;
                    continue;
                }
                let arguments = signature.arguments.iter().map(|&argument| argument.to_owned()).collect();
                let new = Defined::new(name, arguments, body);
                defined.push(
                    new.map_err(|fault| Error::Formula(format!("the definition of `{name}` {fault}")))?,
                );
            }
            Err(error) => {
                let called = match &error.kind {
                    ParseErrorKind::UnknownFunction(called) => find(called),
                    ParseErrorKind::Arity(op) if op.is_special() => find(op.name()),
                    _ => None,
                };
                let role = format!("the definition of `{name}`");
                let fault = || unreadable(&role, &error, &mut signature.arguments.iter().copied());
                define(called.ok_or_else(fault)?, signatures, callers, defined)?;
            }
        }
    }
    callers.pop();
    Ok(())
}
