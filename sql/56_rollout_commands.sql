-- What people do to a rollout. Each returns the revision that it was about, and is recorded with who and when.

-- Locks in the hub's order, and returns the revision for the move.
CREATE OR REPLACE FUNCTION hubsync.rollouts_lock(ns text) RETURNS bigint
LANGUAGE plpgsql SET lock_timeout = '5s' AS $$
DECLARE
    taken bigint;
    found_phase text;
BEGIN
    PERFORM FROM hubsync.lease FOR UPDATE;
    taken := hubsync.feed_advance();
    SELECT phase INTO found_phase FROM hubsync.rollouts WHERE namespace = ns FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RAISE 'namespace % has no rollout: set spec.rollout on its NamespacePlacement', ns USING ERRCODE = 'HS002';
    ELSIF found_phase = 'starting' THEN
        RAISE 'the rollout of % starts once the hub service has mirrored every kind: see "hubsync status"', ns
            USING ERRCODE = 'HS002';
    END IF;
    RETURN taken;
END $$;

-- Raises, and so takes the move back, unless it was for the revision that the person named.
CREATE OR REPLACE FUNCTION hubsync.rollouts_sign(ns text, action text, revision bigint, expected bigint, who text)
RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    IF revision <> expected THEN
        RAISE 'this would % revision % of %, not %: see "hubsync rollout status %"', action, revision, ns, expected, ns
            USING ERRCODE = 'HS002';
    END IF;
    INSERT INTO history.actions (who, action, subject, detail) VALUES (who, action, 'rollout/' || ns, 'revision ' || revision);
    RETURN revision;
END $$;

-- Thaws a frozen namespace, or else lets the next stage that asks for approval open once its turn comes.
CREATE OR REPLACE FUNCTION hubsync.rollouts_approve(ns text, who text, expected bigint DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    taken bigint := hubsync.rollouts_lock(ns);
    r hubsync.rollouts := (SELECT x FROM hubsync.rollouts x WHERE namespace = ns);
    gate hubsync.stages;
BEGIN
    IF EXISTS (SELECT FROM hubsync.frozen_leaves WHERE namespace = ns) THEN
        RETURN hubsync.rollouts_sign(ns, 'approve', hubsync.rollouts_begin(ns, true, who, taken), expected, who);
    END IF;
    SELECT * INTO gate FROM hubsync.stages
    WHERE r.phase = 'progressing' AND namespace = ns AND position > r.position AND approval ORDER BY position LIMIT 1;
    IF NOT FOUND THEN
        RAISE 'nothing in % waits for approval: its rollout is %', ns, replace(r.phase, '_', ' ') USING ERRCODE = 'HS002';
    ELSIF gate.approved_at IS NULL THEN  -- said twice, it must not approve the stage after
        UPDATE hubsync.stages SET approved_by = who, approved_at = now() WHERE namespace = ns AND position = gate.position;
        PERFORM hubsync.rollouts_record(ns, 'approved', r.target, gate.name, who, NULL);
    END IF;
    RETURN hubsync.rollouts_sign(ns, 'approve', r.target, expected, who);
END $$;

-- Gives every stage the hub's latest at once.
CREATE OR REPLACE FUNCTION hubsync.rollouts_promote(ns text, who text, expected bigint DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    taken bigint := hubsync.rollouts_lock(ns);
    head bigint := hubsync.rollouts_aim(ns, EXISTS (SELECT FROM hubsync.frozen_leaves WHERE namespace = ns));
BEGIN
    PERFORM hubsync.stages_move(ns, '(,)', head, taken);
    PERFORM hubsync.rollouts_finish(ns, who);
    RETURN hubsync.rollouts_sign(ns, 'promote', head, expected, who);
END $$;

CREATE OR REPLACE FUNCTION hubsync.rollouts_refuse_frozen(ns text) RETURNS void
LANGUAGE plpgsql STABLE SET jit = off AS $$
BEGIN
    IF EXISTS (SELECT FROM hubsync.frozen_leaves WHERE namespace = ns) THEN
        RAISE '% is frozen, and its leaves may hold more than this database knows: "hubsync rollout approve %" thaws it', ns, ns
            USING ERRCODE = 'HS002';
    END IF;
END $$;

-- Sends the hub's latest through the stages from the first, in place of whatever is on its way or has failed.
CREATE OR REPLACE FUNCTION hubsync.rollouts_restart(ns text, who text, expected bigint DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    taken bigint := hubsync.rollouts_lock(ns);
BEGIN
    PERFORM hubsync.rollouts_refuse_frozen(ns);
    RETURN hubsync.rollouts_sign(ns, 'restart', hubsync.rollouts_begin(ns, false, who, taken), expected, who);
END $$;

-- Where an undo would take every stage: to `wanted`, or else one step back. Raises unless that is safe.
CREATE OR REPLACE FUNCTION hubsync.rollouts_undo_target(ns text, wanted bigint) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
DECLARE
    r hubsync.rollouts := (SELECT x FROM hubsync.rollouts x WHERE namespace = ns);
    back bigint := coalesce(wanted, CASE WHEN r.phase IN ('progressing', 'halted') THEN r.good ELSE r.previous END);
BEGIN
    PERFORM hubsync.rollouts_refuse_frozen(ns);
    IF back IS NULL OR r.good IS NULL THEN
        RAISE 'no earlier revision of % is known to be good: correct the spec on the hub instead', ns USING ERRCODE = 'HS002';
    ELSIF back < r.oldest THEN
        RAISE 'the oldest revision that % can return to is %: what came before is pruned, or older than its rollout or its last freeze',
            ns, r.oldest USING ERRCODE = 'HS002';
    ELSIF back > r.good AND NOT EXISTS (
        SELECT FROM history.rollouts WHERE namespace = ns AND revision = back AND event IN ('completed', 'promoted')
    ) THEN
        RAISE 'revision % of % has not been through its stages: see "hubsync rollout history %"', back, ns, ns
            USING ERRCODE = 'HS002';
    END IF;
    RETURN back;
END $$;

-- The hub keeps its newer spec, which stays where it is until the next edit.
CREATE OR REPLACE FUNCTION hubsync.rollouts_undo(ns text, who text, wanted bigint DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    taken bigint := hubsync.rollouts_lock(ns);
    back bigint := hubsync.rollouts_undo_target(ns, wanted);
BEGIN
    UPDATE hubsync.rollouts r
    SET phase = 'undone', target = back, good = back, handled = taken, thaw_at = NULL, previous = (
        SELECT max(e.revision) FROM history.rollouts e
        WHERE e.namespace = ns AND e.event IN ('completed', 'promoted') AND e.revision >= r.oldest AND e.revision < back
            -- A revision that was itself undone is no place to return to unasked.
            AND NOT EXISTS (
                SELECT FROM history.rollouts u WHERE u.namespace = ns AND u.event = 'undone' AND u.id > e.id AND u.revision < e.revision
            )
    )
    WHERE namespace = ns;
    PERFORM hubsync.stages_move(ns, '(,)', back, taken);
    PERFORM hubsync.rollouts_record(ns, 'undone', back, NULL, who, NULL);
    RETURN hubsync.rollouts_sign(ns, 'undo', back, NULL, who);
END $$;
