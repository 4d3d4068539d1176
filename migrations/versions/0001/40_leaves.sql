-- The registry. Only operators write it.
CREATE TABLE hubsync.leaves (
    name text PRIMARY KEY CHECK (name ~ '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'),
    role name NOT NULL UNIQUE,
    labels jsonb NOT NULL DEFAULT '{}',
    feed_revision bigint NOT NULL DEFAULT 0,  -- a leaf whose cursor is below it compares in full
    first_revision bigint NOT NULL DEFAULT 0,  -- an older cursor is from an earlier leaf of this name, or another
    created_at timestamptz NOT NULL DEFAULT now()
);

-- A row for each leaf, made with it. The leaf writes it and the hub never does, so neither waits for the other.
CREATE TABLE hubsync.leaf_states (
    leaf text PRIMARY KEY REFERENCES hubsync.leaves ON DELETE CASCADE,
    cluster_id text UNIQUE,  -- the kube-system UID that it is bound to
    holder uuid,  -- the one process that may act
    backend integer,
    version text,
    last_seen timestamptz,
    epoch uuid,
    revision bigint,
    complete boolean NOT NULL DEFAULT false,  -- whether its exceptions are all there
    waiting boolean NOT NULL DEFAULT false,  -- for a hub to sync, after a cursor that was not vouched for
    resynced_at timestamptz,
    recorded_labels jsonb  -- what it had then; the leaf is held while they differ from the registry's
) WITH (fillfactor = 50);

-- Where a leaf, at its cursor, does not simply hold what it should.
CREATE TABLE hubsync.exceptions (
    leaf text NOT NULL REFERENCES hubsync.leaves ON DELETE CASCADE,
    kind text NOT NULL,
    namespace text NOT NULL,
    name text NOT NULL,  -- empty for a whole kind
    id uuid,
    state text NOT NULL,
    message text NOT NULL,
    since timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (leaf, kind, namespace, name)
);

-- Orphans that a person has let go.
CREATE TABLE hubsync.confirmed_orphans (
    leaf text NOT NULL REFERENCES hubsync.leaves ON DELETE CASCADE,
    id uuid NOT NULL,
    keep boolean NOT NULL,
    PRIMARY KEY (leaf, id)
);

-- The brake is on while resumed_at is null.
CREATE TABLE hubsync.pauses (
    leaf text,  -- null for the whole fleet
    paused_by text NOT NULL,
    paused_at timestamptz NOT NULL DEFAULT now(),
    reason text NOT NULL DEFAULT '',
    resumed_by text,
    resumed_at timestamptz,
    resume_reason text
);
CREATE UNIQUE INDEX pauses_in_force ON hubsync.pauses (coalesce(leaf, '')) WHERE resumed_at IS NULL;
