CREATE SCHEMA IF NOT EXISTS hubsync;
CREATE SCHEMA IF NOT EXISTS spec;
CREATE SCHEMA IF NOT EXISTS history;
CREATE SCHEMA IF NOT EXISTS status;
CREATE SCHEMA IF NOT EXISTS fleet;

-- A row stays for good, so that a leaf that was away still learns where its copies are.
CREATE TABLE hubsync.kinds (
    kind text PRIMARY KEY,  -- "Policy", or "Policy.example.com" where another group took the name first
    api_group text NOT NULL,
    kind_name text NOT NULL,
    table_name text NOT NULL UNIQUE,
    definition jsonb,  -- null until a hub service mirrors it
    former jsonb NOT NULL DEFAULT '[]',  -- earlier definitions whose rows or finalizers may be left
    retired boolean NOT NULL DEFAULT false,  -- no longer in the hub's config
    served jsonb,  -- version, plural, singular, short_names and namespaced, as the hub last served them
    crd_uid text,
    UNIQUE (api_group, kind_name)
);

CREATE TABLE spec.objects (
    id uuid NOT NULL,
    payload jsonb,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    deleted boolean NOT NULL DEFAULT false,
    kind text NOT NULL,
    namespace text NOT NULL,
    name text NOT NULL,
    generation bigint NOT NULL DEFAULT 1,
    revision bigint NOT NULL,
    digest bytea,
    size integer NOT NULL DEFAULT 0,
    directive text NOT NULL,
    leaves text[],
    leaf_selector jsonpath,
    keep boolean NOT NULL DEFAULT false,
    deletion_seen boolean NOT NULL DEFAULT false,
    hold text CHECK (hold IN ('missing', 'crd', 'config')),
    held_at timestamptz,
    feed_revision bigint NOT NULL,
    PRIMARY KEY (id, kind)
) PARTITION BY LIST (kind);
CREATE UNIQUE INDEX objects_live_name ON spec.objects (name, namespace, kind) WHERE NOT deleted;
CREATE INDEX objects_name ON spec.objects (namespace, name);
CREATE INDEX objects_feed ON spec.objects (feed_revision);
CREATE INDEX objects_held ON spec.objects (hold) WHERE hold IS NOT NULL;
CREATE INDEX objects_prunable ON spec.objects (updated_at) WHERE deleted AND payload IS NOT NULL;

CREATE TABLE history.objects (
    id uuid NOT NULL,
    payload jsonb,
    deleted boolean NOT NULL,
    kind text NOT NULL,
    namespace text NOT NULL,
    name text NOT NULL,
    generation bigint NOT NULL,
    revision bigint NOT NULL,
    until_revision bigint NOT NULL,
    valid_from timestamptz NOT NULL,
    valid_until timestamptz NOT NULL,
    digest bytea,
    size integer NOT NULL,
    directive text NOT NULL,
    leaves text[],
    leaf_selector jsonpath,
    keep boolean NOT NULL,
    PRIMARY KEY (id, kind, revision)
);
CREATE INDEX objects_prunable ON history.objects (valid_until);
