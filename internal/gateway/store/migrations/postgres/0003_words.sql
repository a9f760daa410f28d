-- +goose Up
-- The distinct words of a conversation's messages and answers, up to an entry. A search brings them up to date.
CREATE TABLE gateway_words (
    conversation TEXT PRIMARY KEY REFERENCES gateway_conversations ON DELETE CASCADE,
    last_sequence BIGINT NOT NULL,
    words BYTEA NOT NULL
);
