-- A join and an exit. Each locks the user, and writes the membership, the user, the role, an audit
-- row and three events of the usual size.
\set n :n + 1
BEGIN;
SELECT id AS agent FROM users WHERE id = (CAST(:agents AS uuid[]))[CAST(:n AS integer)] FOR NO KEY UPDATE \gset
INSERT INTO agent_memberships (id, agent_user_id, company_id, status, joined_at, created_at, updated_at, version)
VALUES (gen_random_uuid(), :agent, :company, 'Active', now(), now(), now(), 1) RETURNING id AS membership \gset
UPDATE users SET company_id = :company, version = version + 1 WHERE id = :agent;
UPDATE role_assignments SET scope = 'Organization', company_id = :company WHERE user_id = :agent;
INSERT INTO audit_log (at, action, actor_id, subject_id, company_id, data)
VALUES (now(), 'membership.joined', :agent, :agent, :company, '{}');
INSERT INTO outbox_messages (message_id, topic, key, payload, headers, occurred_at)
SELECT gen_random_uuid(), 'topic', :agent, repeat('x', 280), to_jsonb(repeat('x', 200)), now() FROM generate_series(1, 3);
COMMIT;

BEGIN;
SELECT FROM users WHERE id = :agent FOR NO KEY UPDATE;
UPDATE agent_memberships SET status = 'Left', left_at = now(), leave_reason = 'SelfLeave', version = 2 WHERE id = :membership;
UPDATE users SET company_id = NULL, version = version + 1 WHERE id = :agent;
UPDATE role_assignments SET scope = 'Platform', company_id = NULL WHERE user_id = :agent;
INSERT INTO audit_log (at, action, actor_id, subject_id, company_id, data)
VALUES (now(), 'membership.left', :agent, :agent, :company, '{}');
INSERT INTO outbox_messages (message_id, topic, key, payload, headers, occurred_at)
SELECT gen_random_uuid(), 'topic', :agent, repeat('x', 280), to_jsonb(repeat('x', 200)), now() FROM generate_series(1, 3);
COMMIT;
