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

-- A row for each namespace whose directive has stages. One revision is on its way through them at a time.
CREATE TABLE hubsync.rollouts (
    namespace text PRIMARY KEY REFERENCES hubsync.placements,
    phase text NOT NULL CHECK (phase IN ('starting', 'complete', 'progressing', 'halted', 'rolled_back', 'undone')),
    target bigint,  -- the revision that is on its way, or was last
    position integer NOT NULL DEFAULT 0,  -- the last stage that has opened at it
    edited bigint NOT NULL,  -- the directive's last change that has to go through the stages
    handled bigint,  -- edits up to here start no further rollout
    good bigint,  -- where a rollback goes. Null after a thaw, until a revision has passed every stage
    previous bigint,  -- where an undo goes from `good`
    oldest bigint,  -- history is whole from here on, and no leaf is taken further back
    thaw_at timestamptz,  -- each stage that opens at the target trusts the leaves that had resynced by then
    held boolean NOT NULL DEFAULT false,  -- it waits for a hold on one of its changes to end
    healthy_since timestamptz,
    deadline_from timestamptz,  -- moved on by each healthy spell, so only unhealthy time counts
    message text,
    changed_by text,  -- null for the hub service
    changed_at timestamptz NOT NULL DEFAULT now()
);

-- A stage's leaves see its namespace as of the ceiling. A leaf is in the first stage that matches it.
CREATE TABLE hubsync.stages (
    namespace text NOT NULL REFERENCES hubsync.rollouts ON DELETE CASCADE,
    position integer NOT NULL,
    name text NOT NULL,
    selector jsonpath,  -- null on the implicit last stage
    ceiling bigint,  -- null, and no limit, while the rollout is starting
    feed_revision bigint NOT NULL,
    -- A leaf whose cursor could not be vouched for after this time is frozen in this namespace.
    trusted_at timestamptz NOT NULL DEFAULT now(),
    soak interval NOT NULL DEFAULT '0',
    max_failures integer NOT NULL DEFAULT 0,
    approval boolean NOT NULL DEFAULT false,
    -- The cursor at which a leaf knows this ceiling. Unlike feed_revision, no edit of the directive moves it.
    opened_revision bigint NOT NULL DEFAULT 0,
    opened_at timestamptz NOT NULL DEFAULT now(),
    approved_by text,  -- for the rollout's present target only
    approved_at timestamptz,
    PRIMARY KEY (namespace, position)
);

-- Non-compliant clusters by policy name, before a leaf got anything above the last good revision.
CREATE TABLE hubsync.baselines (
    namespace text NOT NULL REFERENCES hubsync.rollouts ON DELETE CASCADE,
    leaf text NOT NULL,  -- no foreign key: it would lock the registry's rows
    non_compliant jsonb NOT NULL,
    PRIMARY KEY (namespace, leaf)
);

CREATE TABLE history.rollouts (
    id bigint GENERATED ALWAYS AS IDENTITY,
    namespace text NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    event text NOT NULL,
    revision bigint NOT NULL,
    stage text,
    who text,
    message text,
    PRIMARY KEY (namespace, id)
);
