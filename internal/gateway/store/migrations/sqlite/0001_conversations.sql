-- +goose Up
-- People's and models' text is in BLOB columns, so that NUL bytes survive. Times are Unix microseconds.
CREATE TABLE gateway_conversations (
    id TEXT PRIMARY KEY,
    owner BLOB NOT NULL,
    title BLOB NOT NULL,
    session_id TEXT NOT NULL,
    created BIGINT NOT NULL,
    messaged BIGINT NOT NULL,
    updated BIGINT NOT NULL,
    last_sequence BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX gateway_conversations_by_owner ON gateway_conversations (owner, messaged, id);
CREATE INDEX gateway_conversations_by_age ON gateway_conversations (updated);

CREATE TABLE gateway_entries (
    conversation TEXT NOT NULL REFERENCES gateway_conversations ON DELETE CASCADE,
    sequence BIGINT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (conversation, sequence)
);

-- The conversation's own agent and each sub-agent, by its session on the tool server.
CREATE TABLE gateway_agents (
    session_id TEXT PRIMARY KEY,
    conversation TEXT NOT NULL REFERENCES gateway_conversations ON DELETE CASCADE,
    preamble BLOB
);
CREATE INDEX gateway_agents_by_conversation ON gateway_agents (conversation);

-- What an agent's model is sent.
CREATE TABLE gateway_history (
    session_id TEXT NOT NULL REFERENCES gateway_agents ON DELETE CASCADE,
    position BIGINT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (session_id, position)
);

CREATE TABLE gateway_runs (
    owner BLOB NOT NULL,
    id TEXT NOT NULL,
    conversation TEXT NOT NULL REFERENCES gateway_conversations ON DELETE CASCADE,
    session_id TEXT NOT NULL,
    first_sequence BIGINT NOT NULL DEFAULT 0,
    last_sequence BIGINT NOT NULL DEFAULT 0,
    input BLOB NOT NULL,
    progress BLOB,
    drafts BLOB,
    version BIGINT NOT NULL DEFAULT 0,
    holder TEXT NOT NULL DEFAULT '',
    cancelled BOOLEAN NOT NULL DEFAULT FALSE,
    closed BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (owner, id)
);
CREATE INDEX gateway_runs_by_agent ON gateway_runs (conversation, session_id, first_sequence);
CREATE INDEX gateway_runs_open ON gateway_runs (conversation, session_id, first_sequence) WHERE NOT closed;
