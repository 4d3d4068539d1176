-- NamespacePlacements. Null leaves and selector mean any leaf, which is all that a deleted one keeps.
CREATE TABLE hubsync.placements (
    namespace text PRIMARY KEY,
    uid text,
    generation bigint,
    spec jsonb,
    leaves text[],
    selector jsonpath,
    overrides jsonb,
    rollout jsonb,
    revision bigint NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    deleted boolean NOT NULL DEFAULT false,
    hold text CHECK (hold IN ('removed', 'crd')),  -- gone from the hub, yet still in force
    held_at timestamptz
);

CREATE TABLE history.placements (
    namespace text NOT NULL,
    spec jsonb,
    leaves text[],
    selector jsonpath,
    overrides jsonb,
    rollout jsonb,
    revision bigint NOT NULL,
    until_revision bigint NOT NULL,
    valid_until timestamptz NOT NULL,
    PRIMARY KEY (namespace, revision)
);

-- A stage's leaves see its namespace as of the ceiling. A leaf is in the first stage that matches it.
CREATE TABLE hubsync.stages (
    namespace text NOT NULL REFERENCES hubsync.placements,
    position integer NOT NULL,
    name text NOT NULL,
    selector jsonpath,  -- null on the implicit last stage
    ceiling bigint NOT NULL,
    feed_revision bigint NOT NULL,
    -- A leaf whose cursor could not be vouched for after this time is frozen in this namespace.
    trusted_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (namespace, position)
);
