-- +goose Up

-- Times are microseconds since 1970. Whatever a user wrote is kept as bytes.

CREATE TABLE sessions (
    ref      INTEGER PRIMARY KEY,
    owner    TEXT NOT NULL,
    id       TEXT NOT NULL,
    service  TEXT NOT NULL,
    parent   TEXT NOT NULL,
    parent_ref INTEGER REFERENCES sessions ON DELETE CASCADE,
    created  INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    settings BLOB NOT NULL,
    UNIQUE (owner, id)
);
CREATE INDEX sessions_by_parent ON sessions (parent_ref) WHERE parent_ref IS NOT NULL;

-- What every commit changes stands apart from the settings, which can be long.
CREATE TABLE heads (
    ref    INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    last   INTEGER NOT NULL,
    active INTEGER NOT NULL
);

CREATE TABLE state (
    ref   INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    name  BLOB NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (ref, name)
) WITHOUT ROWID;

-- A row holds the items of one commit, each behind its length.
CREATE TABLE items (
    ref  INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    last INTEGER NOT NULL,
    run  TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (ref, last)
);

CREATE TABLE runs (
    ref       INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id        TEXT NOT NULL,
    is_turn   BOOLEAN NOT NULL,
    is_open   BOOLEAN NOT NULL,
    cancelled BOOLEAN NOT NULL DEFAULT FALSE,
    holder    TEXT NOT NULL,
    batches   INTEGER NOT NULL,
    start     INTEGER NOT NULL,
    last      INTEGER NOT NULL,
    touched   INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (ref, id)
) WITHOUT ROWID;
CREATE INDEX open_runs ON runs (ref) WHERE is_open;

CREATE TABLE calls (
    ref     INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id      TEXT NOT NULL,
    run     TEXT NOT NULL,
    digest  BLOB NOT NULL,
    started BOOLEAN NOT NULL,
    result  INTEGER NOT NULL,
    PRIMARY KEY (ref, id)
) WITHOUT ROWID;

CREATE TABLE requests (
    id      TEXT PRIMARY KEY,
    ref     INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    run     TEXT NOT NULL,
    kind    INTEGER NOT NULL,
    created INTEGER NOT NULL,
    is_open BOOLEAN NOT NULL,
    lessee  TEXT NOT NULL DEFAULT '',
    holder  TEXT NOT NULL DEFAULT '',
    data    BLOB NOT NULL,
    answer  BLOB
);
CREATE INDEX requests_by_session ON requests (ref);
CREATE INDEX open_work ON requests (created) WHERE is_open AND run = '';

CREATE TABLE outputs (
    id      TEXT NOT NULL,
    start   INTEGER NOT NULL,
    owner   TEXT NOT NULL,
    ref     INTEGER REFERENCES sessions ON DELETE CASCADE,
    total   INTEGER NOT NULL,
    created INTEGER NOT NULL,
    data    BLOB NOT NULL,
    PRIMARY KEY (id, start)
);
CREATE INDEX outputs_by_session ON outputs (ref);
CREATE INDEX outputs_by_age ON outputs (created);

CREATE TABLE schedules (
    ref       INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id        TEXT NOT NULL,
    cron      TEXT NOT NULL,
    zone      TEXT NOT NULL,
    recurring BOOLEAN NOT NULL,
    due       INTEGER NOT NULL,
    pending   TEXT NOT NULL,
    prompt    BLOB NOT NULL,
    PRIMARY KEY (ref, id)
);
CREATE INDEX schedules_by_due ON schedules (due);
