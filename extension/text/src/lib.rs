//! Tokens, entities and sentiment of social posts.
