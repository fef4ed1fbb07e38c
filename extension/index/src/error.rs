//! What can go wrong, in the kinds that a caller reports differently.

/// The result of any index operation.
pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// `position` counts characters from 1.
    #[error("invalid query at character {position}: {problem}")]
    Syntax { position: usize, problem: String },
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Limit(String),
    #[error("index segment is corrupted: {0}")]
    Corrupt(&'static str),
}

impl From<postcard::Error> for Error {
    fn from(_: postcard::Error) -> Self {
        Error::Corrupt("a record does not decode")
    }
}
