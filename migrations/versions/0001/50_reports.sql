-- What leaves report. Only the leaf writes its rows, and they go with its binding to a cluster.
CREATE TABLE hubsync.report_kinds (
    kind text NOT NULL,
    leaf text NOT NULL REFERENCES hubsync.leaf_states ON DELETE CASCADE,
    api_group text NOT NULL,
    state text NOT NULL DEFAULT 'listing' CHECK (state IN ('listing', 'current', 'absent', 'failed')),
    message text NOT NULL DEFAULT '',
    doubted_at timestamptz DEFAULT now(),  -- when its rows were last known to be right; null while they are
    objects integer NOT NULL DEFAULT 0,
    serial bigint NOT NULL DEFAULT 0,  -- counts the leaf's writes, so that it notices a lost one
    PRIMARY KEY (leaf, kind)
) WITH (fillfactor = 70);

CREATE TABLE hubsync.reported (
    kind text NOT NULL,
    leaf text NOT NULL,
    namespace text NOT NULL,
    name text NOT NULL,
    uid uuid,
    origin uuid,  -- on a copy, the hub's object,
    tag text,  -- the digest that it was applied with,
    revision bigint,  -- and the version that this stands for
    generation bigint,
    digest bytea NOT NULL CHECK (length(digest) = 16),  -- of the whole report
    updated_at timestamptz NOT NULL DEFAULT now(),
    problem text,  -- why the payload is only a name
    payload jsonb NOT NULL,
    -- Stored, so that counting a million clusters by state reads no payload.
    available boolean GENERATED ALWAYS AS (CASE
        WHEN payload @> '{"status": {"conditions": [{"type": "ManagedClusterConditionAvailable", "status": "True"}]}}' THEN true
        WHEN payload @> '{"status": {"conditions": [{"type": "ManagedClusterConditionAvailable", "status": "False"}]}}' THEN false
    END) STORED,
    PRIMARY KEY (kind, leaf, namespace, name),
    FOREIGN KEY (leaf, kind) REFERENCES hubsync.report_kinds ON DELETE CASCADE
);
CREATE INDEX reported_clusters ON hubsync.reported (name) WHERE kind = 'ManagedCluster';
CREATE INDEX reported_copies ON hubsync.reported (origin) WHERE origin IS NOT NULL;
CREATE INDEX reported_problems ON hubsync.reported (updated_at) WHERE problem IS NOT NULL;

-- Each cluster that a leaf's policies name has a slot: its place in every `states` of that leaf.
-- A slot that no policy uses is given to a new cluster, so history needs the times.
CREATE TABLE history.cluster_slots (
    leaf text NOT NULL,
    cluster text NOT NULL,
    slot integer NOT NULL,
    valid_from timestamptz NOT NULL DEFAULT now(),
    valid_until timestamptz
);
CREATE INDEX cluster_slots_leaf ON history.cluster_slots (leaf);
CREATE INDEX cluster_slots_cluster ON history.cluster_slots (cluster);
CREATE INDEX cluster_slots_prunable ON history.cluster_slots (valid_until) WHERE valid_until IS NOT NULL;

-- A row for each policy on each leaf, with half a byte for each slot: see hubsync.compliance_at.
CREATE TABLE hubsync.policy_states (
    leaf text NOT NULL,
    namespace text NOT NULL,
    name text NOT NULL,
    id uuid NOT NULL,
    local boolean NOT NULL,
    tag text,
    revision bigint,
    generation bigint,
    valid_from timestamptz NOT NULL DEFAULT now(),
    states bytea NOT NULL CHECK (length(states) <= 10000),
    PRIMARY KEY (leaf, namespace, name)
) WITH (fillfactor = 80);
CREATE INDEX policy_states_id ON hubsync.policy_states (id);

-- The same rows' totals, apart, so that fleet-wide counts read a few megabytes.
CREATE TABLE hubsync.policy_counts (
    id uuid NOT NULL,
    compliant integer NOT NULL,
    non_compliant integer NOT NULL,
    pending integer NOT NULL,
    clusters integer NOT NULL,
    local boolean NOT NULL,
    leaf text NOT NULL,
    revision bigint,
    generation bigint,
    namespace text NOT NULL,
    name text NOT NULL,
    PRIMARY KEY (leaf, namespace, name),
    FOREIGN KEY (leaf, namespace, name) REFERENCES hubsync.policy_states ON DELETE CASCADE,
    CHECK (least(compliant, non_compliant, pending) >= 0 AND compliant + non_compliant + pending <= clusters AND clusters <= 20000)
) WITH (fillfactor = 90);
CREATE INDEX policy_counts_id ON hubsync.policy_counts (id);
CREATE INDEX policy_counts_local ON hubsync.policy_counts (name) WHERE local;

-- Superseded rows of policy_states. Nothing here refers to the registry, so it outlives a leaf.
CREATE TABLE history.policy_states (
    LIKE hubsync.policy_states,
    valid_until timestamptz NOT NULL
);
CREATE INDEX policy_states_policy ON history.policy_states (leaf, name, namespace);
CREATE INDEX policy_states_prunable ON history.policy_states (valid_until);

-- Past times in which a leaf's word on compliance was too old to count.
CREATE TABLE history.silences (
    leaf text NOT NULL,
    valid_from timestamptz NOT NULL,
    valid_until timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX silences_leaf ON history.silences (leaf);

-- The hub's objects that may carry a status of ours, which must be cleared when no leaf reports on them any more.
CREATE TABLE hubsync.rolled_up (
    id uuid PRIMARY KEY
);
