-- The counter. Whoever changes what a leaf should hold locks it, so revision order is commit order.
CREATE TABLE hubsync.feed (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    epoch uuid NOT NULL DEFAULT gen_random_uuid(),
    revision bigint NOT NULL DEFAULT 0,
    advanced_at timestamptz NOT NULL DEFAULT now(),
    hub_id text,  -- the top hub's kube-system UID
    -- The last revision that changed each, so that most pulls need not look.
    config_revision bigint NOT NULL DEFAULT 0,
    placements_revision bigint NOT NULL DEFAULT 0  -- placements or stages
);
INSERT INTO hubsync.feed DEFAULT VALUES;

-- Closed epochs. A cursor is vouched for if it lies within one of these, or within the feed's own.
CREATE TABLE hubsync.epochs (
    epoch uuid PRIMARY KEY,
    last_revision bigint NOT NULL
);

CREATE TABLE hubsync.lease (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    holder uuid,  -- a hub process
    term uuid,  -- one spell of its leadership
    serial bigint NOT NULL DEFAULT 0,  -- its commits in that term, so that it notices a lost one
    backend integer,
    expires_at timestamptz NOT NULL DEFAULT '-infinity',
    synced_at timestamptz  -- the last renewal by a leader that had mirrored every kind in full
);
INSERT INTO hubsync.lease DEFAULT VALUES;

-- Hub services that watch another cluster than feed.hub_id.
CREATE TABLE hubsync.claims (
    hub_id text PRIMARY KEY,
    since timestamptz NOT NULL DEFAULT now(),
    seen_at timestamptz NOT NULL DEFAULT now()
);

-- Written by the hub service from its config.
CREATE TABLE hubsync.settings (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    delete_after interval NOT NULL DEFAULT '0',
    disconnected_after interval NOT NULL DEFAULT '60 seconds',
    history_retention interval NOT NULL DEFAULT '90 days',
    compliance_retention interval NOT NULL DEFAULT '13 months',
    reports jsonb NOT NULL DEFAULT '[]'
);
INSERT INTO hubsync.settings DEFAULT VALUES;

CREATE TABLE hubsync.hub_problems (
    kind text NOT NULL,
    namespace text NOT NULL,
    name text NOT NULL,  -- empty for a whole kind
    cause text NOT NULL,
    message text NOT NULL,
    since timestamptz NOT NULL DEFAULT now(),
    -- Hashed, since a name can be too long for an index, and that is a problem to be shown.
    key text GENERATED ALWAYS AS (md5(kind || '/' || namespace || '/' || name || '/' || cause)) STORED PRIMARY KEY
);

-- What people decided.
CREATE TABLE history.actions (
    at timestamptz NOT NULL DEFAULT now(),
    who text NOT NULL,
    action text NOT NULL,
    subject text NOT NULL,
    detail text
);
