//! Why a command can fail.

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Evolute(#[from] evolute::Error),
    #[error("cannot write the output: {0}")]
    Output(#[from] std::io::Error),
}
