-- Rollouts, for people. Health is worked out as they read, so it is true even with no hub service running.

-- Each rollout as a whole. It reads the leaves' health only when an approval may be due.
CREATE OR REPLACE VIEW hubsync.rollout_phases AS
SELECT r.namespace, x.phase, r.target, r.good, r.oldest, r.position, r.changed_by, r.changed_at,
    CASE x.phase WHEN 'frozen' THEN f.since ELSE r.changed_at END AS since,
    CASE x.phase
        WHEN 'starting' THEN 'waits for the hub service to mirror every kind; until then nothing is held back'
        WHEN 'frozen' THEN format(
            'frozen on %s leaf(s), which had seen more than this database: "hubsync rollout approve %s" rolls out what the hub holds now',
            f.leaves, r.namespace)
        WHEN 'awaiting_approval' THEN
            format('revision %s waits for "hubsync rollout approve %s" to open stage %s', r.target, r.namespace, next.name)
        WHEN 'progressing' THEN format('revision %s is at stage %s', r.target, coalesce(latest.name, next.name))
        WHEN 'halted' THEN format('revision %s halted at %s. The next edit replaces it', r.target, r.message)
        WHEN 'rolled_back' THEN format('revision %s was rolled back to %s, and the hub still holds it; it failed at %s',
            r.target, r.good, r.message)
        WHEN 'undone' THEN format(
            '%s took every stage to revision %s. The hub still holds the newer spec, and the next edit rolls that out',
            r.changed_by, r.target)
        ELSE format('every stage is at revision %s', r.target)
    END AS message
FROM hubsync.rollouts r
LEFT JOIN hubsync.stages latest ON latest.namespace = r.namespace AND latest.position = r.position
LEFT JOIN hubsync.stages next ON next.namespace = r.namespace AND next.position = r.position + 1
CROSS JOIN LATERAL (
    SELECT count(*) AS leaves, min(resynced_at) AS since FROM hubsync.frozen_leaves f WHERE f.namespace = r.namespace
) f
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN f.leaves > 0 AND r.phase <> 'starting' THEN 'frozen'
        WHEN r.phase = 'progressing' AND next.approval AND next.approved_at IS NULL AND (r.position = 0 OR (
            r.healthy_since IS NOT NULL
            AND (SELECT g.soaked FROM hubsync.stage_gates g WHERE g.namespace = r.namespace AND g.position = r.position)
        )) THEN 'awaiting_approval'
        ELSE r.phase
    END AS phase
    OFFSET 0
) x;

CREATE OR REPLACE VIEW hubsync.stage_progress AS
SELECT s.namespace, s.position, s.name AS stage, x.state, s.ceiling AS revision, g.leaves, g.healthy, g.failed,
    CASE
        WHEN g.leaves = 0 THEN 'no leaf is in this stage'
        WHEN x.state = 'soaking' AND g.soak > s.soak AND now() < r.healthy_since + g.soak - s.soak
            THEN 'its policies'' status may still be about the revision before'
        ELSE g.trouble
    END AS stage_message,
    s.opened_at, CASE WHEN x.state = 'soaking' THEN r.healthy_since + g.soak END AS soak_until, s.approved_by, s.approved_at,
    p.phase, p.message, p.target AS target_revision, p.good AS good_revision, p.oldest AS oldest_revision,
    p.head AS hub_revision, p.changed_by, p.changed_at
FROM (SELECT p.*, h.revision AS head FROM hubsync.rollout_phases p JOIN hubsync.rollout_heads h USING (namespace) OFFSET 0) p
JOIN hubsync.rollouts r USING (namespace)
JOIN hubsync.stages s USING (namespace)
CROSS JOIN LATERAL (SELECT * FROM hubsync.stage_gates g WHERE g.namespace = s.namespace AND g.position = s.position OFFSET 0) g
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN p.phase IN ('starting', 'frozen', 'undone') THEN p.phase
        WHEN p.phase = 'complete' THEN 'done'
        WHEN s.position > r.position THEN
            CASE WHEN p.phase = 'awaiting_approval' AND s.position = r.position + 1 THEN p.phase ELSE 'waiting' END
        WHEN p.phase = 'rolled_back' THEN p.phase
        WHEN p.phase = 'halted' THEN CASE WHEN s.position = r.position OR NOT g.passing THEN p.phase ELSE 'done' END
        WHEN NOT g.passing THEN 'progressing'
        WHEN s.position < r.position OR p.phase = 'awaiting_approval' THEN 'done'
        ELSE 'soaking'
    END AS state
) x;

-- Through functions, these are planned once in a session, and never compiled by JIT: that takes minutes.
CREATE OR REPLACE FUNCTION hubsync.view_rollout_phase(ns text) RETURNS SETOF hubsync.rollout_phases
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 1
SET search_path = pg_catalog, pg_temp SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT * FROM hubsync.rollout_phases WHERE namespace = ns;
END $$;

CREATE OR REPLACE FUNCTION hubsync.view_rollout_stages(ns text) RETURNS SETOF hubsync.stage_progress
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 4
SET search_path = pg_catalog, pg_temp SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT * FROM hubsync.stage_progress WHERE namespace = ns;
END $$;

CREATE OR REPLACE FUNCTION hubsync.view_rollout_leaves(ns text) RETURNS SETOF hubsync.stage_health
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 10
SET search_path = pg_catalog, pg_temp SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT * FROM hubsync.stage_health WHERE namespace = ns;
END $$;

CREATE OR REPLACE VIEW fleet.rollouts AS
SELECT r.namespace, v.position, v.stage, v.state, v.revision, v.leaves, v.healthy, v.failed, v.stage_message, v.opened_at,
    v.soak_until, v.approved_by, v.approved_at, v.phase, v.message, v.target_revision, v.good_revision, v.oldest_revision,
    v.hub_revision, v.changed_by, v.changed_at
FROM hubsync.rollouts r, hubsync.view_rollout_stages(r.namespace) v;

CREATE OR REPLACE VIEW fleet.rollout_leaves AS
SELECT r.namespace, v.position, v.stage, v.leaf, v.health, v.message, v.last_seen
FROM hubsync.rollouts r, hubsync.view_rollout_leaves(r.namespace) v;

CREATE OR REPLACE VIEW hubsync.rollout_problems AS
SELECT 'rollout' AS source, NULL::text AS leaf, NULL::text AS kind, r.namespace, NULL::text AS name,
    replace(v.phase, '_', '-') AS cause, v.message, v.since
FROM hubsync.rollouts r, hubsync.view_rollout_phase(r.namespace) v
WHERE v.phase IN ('halted', 'rolled_back', 'undone', 'frozen', 'awaiting_approval');

SELECT hubsync.describe('fleet.rollouts', 'Each stage of each namespace that has a rollout. Columns from phase on are the namespace''s.',
    'namespace', 'The namespace.',
    'position', 'The stage''s place in the order, from 1.',
    'stage', 'Its name. The implicit last one is (rest).',
    'state', 'waiting, awaiting_approval, progressing, soaking, done, halted, rolled_back, undone, frozen or starting.',
    'revision', 'Its leaves see the namespace as of this revision.',
    'leaves', 'How many leaves are in it, of those that the namespace is placed on.',
    'healthy', 'How many have applied that revision and report nothing wrong. Silent ones never count.',
    'failed', 'How many have failed.',
    'stage_message', 'What is wrong on one of its leaves: fleet.rollout_leaves has them all.',
    'opened_at', 'When it got that revision.',
    'soak_until', 'When its soak ends, if it stays healthy.',
    'approved_by', 'Who approved it for the target revision.',
    'approved_at', 'When.',
    'phase', 'starting, progressing, awaiting_approval, complete, halted, rolled_back, undone or frozen.',
    'message', 'The same in a sentence, with what to do.',
    'target_revision', 'The revision that is on its way, or was last.',
    'good_revision', 'Where a rollback goes: the last to reach every stage.',
    'oldest_revision', 'The furthest back that an undo can go.',
    'hub_revision', 'The namespace''s latest change on the hub.',
    'changed_by', 'Who made the last move, unless the hub service did.',
    'changed_at', 'When it was made.');

SELECT hubsync.describe('fleet.rollout_leaves', 'Each leaf that a namespace with a rollout is placed on, as its gate sees it.',
    'namespace', 'The namespace.',
    'position', 'The place of the leaf''s stage in the order.',
    'stage', 'Its name.',
    'leaf', 'The leaf.',
    'health', 'healthy, applying, not_ready, failed, silent, paused or frozen.',
    'message', 'Why, unless it is healthy.',
    'last_seen', 'When the leaf last reported.');

SELECT hubsync.describe('history.rollouts', 'Every move of a rollout.',
    'id', 'Their order.',
    'namespace', 'The namespace.',
    'at', 'When.',
    'event', 'began, opened, approved, completed, halted, rolled_back, promoted, undone or thawed.',
    'revision', 'The revision that it was about.',
    'stage', 'The stage, if it was about one.',
    'who', 'Who made it, unless the hub service did.',
    'message', 'Why.');
