-- +goose Up

-- Times are microseconds since 1970. Whatever a user wrote is kept as bytes.

CREATE TABLE sessions (
    ref      BIGINT PRIMARY KEY,
    owner    TEXT NOT NULL,
    id       TEXT NOT NULL,
    service  TEXT NOT NULL,
    parent   TEXT NOT NULL,
    parent_ref BIGINT REFERENCES sessions ON DELETE CASCADE,
    created  BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    settings BYTEA NOT NULL,
    UNIQUE (owner, id)
);
CREATE INDEX sessions_by_parent ON sessions (parent_ref) WHERE parent_ref IS NOT NULL;

-- What every commit changes stands apart from the settings, which can be long.
CREATE TABLE heads (
    ref    BIGINT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    last   BIGINT NOT NULL,
    active BIGINT NOT NULL
);

CREATE TABLE state (
    ref   BIGINT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    name  BYTEA NOT NULL,
    value BYTEA NOT NULL,
    PRIMARY KEY (ref, name)
);

-- A row holds the items of one commit, each behind its length.
CREATE TABLE items (
    ref  BIGINT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    last BIGINT NOT NULL,
    run  TEXT NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (ref, last)
);

CREATE TABLE runs (
    ref       BIGINT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id        TEXT NOT NULL,
    is_turn   BOOLEAN NOT NULL,
    is_open   BOOLEAN NOT NULL,
    cancelled BOOLEAN NOT NULL DEFAULT FALSE,
    holder    TEXT NOT NULL,
    batches   BIGINT NOT NULL,
    start     BIGINT NOT NULL,
    last      BIGINT NOT NULL,
    touched   BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (ref, id)
);
CREATE INDEX open_runs ON runs (ref) WHERE is_open;

CREATE TABLE calls (
    ref     BIGINT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id      TEXT NOT NULL,
    run     TEXT NOT NULL,
    digest  BYTEA NOT NULL,
    started BOOLEAN NOT NULL,
    result  BIGINT NOT NULL,
    PRIMARY KEY (ref, id)
);

CREATE TABLE requests (
    id      TEXT PRIMARY KEY,
    ref     BIGINT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    run     TEXT NOT NULL,
    kind    BIGINT NOT NULL,
    created BIGINT NOT NULL,
    is_open BOOLEAN NOT NULL,
    lessee  TEXT NOT NULL DEFAULT '',
    holder  TEXT NOT NULL DEFAULT '',
    data    BYTEA NOT NULL,
    answer  BYTEA
);
CREATE INDEX requests_by_session ON requests (ref);
CREATE INDEX open_work ON requests (created) WHERE is_open AND run = '';

CREATE TABLE outputs (
    id      TEXT NOT NULL,
    start   BIGINT NOT NULL,
    owner   TEXT NOT NULL,
    ref     BIGINT REFERENCES sessions ON DELETE CASCADE,
    total   BIGINT NOT NULL,
    created BIGINT NOT NULL,
    data    BYTEA NOT NULL,
    PRIMARY KEY (id, start)
);
CREATE INDEX outputs_by_session ON outputs (ref);
CREATE INDEX outputs_by_age ON outputs (created);

CREATE TABLE schedules (
    ref       BIGINT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id        TEXT NOT NULL,
    cron      TEXT NOT NULL,
    zone      TEXT NOT NULL,
    recurring BOOLEAN NOT NULL,
    due       BIGINT NOT NULL,
    pending   TEXT NOT NULL,
    prompt    BYTEA NOT NULL,
    PRIMARY KEY (ref, id)
);
CREATE INDEX schedules_by_due ON schedules (due);
