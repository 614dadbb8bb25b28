import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

import * as v0 from 'a2a-v0/client';
import { Role, TaskState } from 'a2a-v1';
import * as v1 from 'a2a-v1/client';

import { serve, token } from './server.js';

// What differs between the two clients. An event is read as [kind, value].
const dialects = {
  '1.x': {
    sdk: v1,
    message: (data) => ({ role: Role.ROLE_USER, parts: [{ content: { $case: 'data', value: data } }] }),
    data: (part) => part.content.value,
    list: (result) => result,
    event: ({ payload }) => [payload.$case, payload.value],
    completed: TaskState.TASK_STATE_COMPLETED,
    canceled: TaskState.TASK_STATE_CANCELED,
    failed: TaskState.TASK_STATE_FAILED,
  },
  0.3: {
    sdk: v0,
    message: (data) => ({ kind: 'message', role: 'user', parts: [{ kind: 'data', data }] }),
    data: (part) => part.data,
    list: (result) => result.value,
    event: (e) => [e.kind.replace('-update', 'Update'), e],
    completed: 'completed',
    canceled: 'canceled',
    failed: 'failed',
  },
};

const bearing = (secret) => ({ serviceParameters: { Authorization: `Bearer ${secret}` } });
const auth = bearing(token);

for (const [version, d] of Object.entries(dialects)) {
  // The time-out only turns a hang into a failure.
  const it = (name, body) =>
    test(`the ${version} client ${name}`, { timeout: 300_000 }, async (t) => {
      const { url, dir } = await serve(t);
      const client = await new d.sdk.ClientFactory().createFromUrl(url);
      const request = (operation, params) => ({
        message: { messageId: randomUUID(), ...d.message({ operation, params: { dir, ...params } }) },
      });
      const send = (operation, params) => client.sendMessage(request(operation, params), auth);
      async function* stream(plan) {
        for await (const event of client.sendMessageStream(request('plan.run', { plan }), auth)) yield d.event(event);
      }
      await body({ client, request, send, stream, at: (name) => join(dir, name) });
    });

  const resultOf = (task) => {
    assert.equal(task.status.state, d.completed, JSON.stringify(task.status));
    return d.data(task.artifacts[0].parts[0]);
  };
  const stepsIn = ({ status }) => (status?.message ? (d.data(status.message.parts[0])?.events ?? []).map((e) => e.step) : []);

  it('reads the card', async ({ client }) => {
    const card = await client.getAgentCard();
    assert.equal(card.name, 'ckpt');
    assert.equal(card.capabilities.streaming, true);
    assert.ok(card.skills.some((skill) => skill.id === 'checkpoint.create'));
    assert.match(JSON.stringify(card.securitySchemes.bearer), /"scheme":"Bearer"/);
  });

  it('makes a checkpoint, lists it and rolls back to it', async ({ send, at }) => {
    writeFileSync(at('file'), 'good');
    const { id } = resultOf(await send('checkpoint.create', { message: 'from node' }));
    const listed = d.list(resultOf(await send('checkpoint.list')));
    assert.deepEqual(listed.map((cp) => [cp.id, cp.message]), [[id, 'from node']]);
    writeFileSync(at('file'), 'spoilt');
    resultOf(await send('checkpoint.rollback', { ref: id }));
    assert.equal(readFileSync(at('file'), 'utf8'), 'good');
  });

  it('gets a finished task again, and no unknown one', async ({ client, send }) => {
    const task = await send('checkpoint.create');
    assert.deepEqual(resultOf(await client.getTask({ id: task.id }, auth)), resultOf(task));
    await assert.rejects(client.getTask({ id: randomUUID() }, auth), /not found/i);
  });

  it('is told why a task failed', async ({ send }) => {
    const { status } = await send('checkpoint.rollback', { ref: 'absent' });
    assert.equal(status.state, d.failed);
    assert.equal(d.data(status.message.parts.at(-1)).code, 'not_found');
  });

  it('streams a plan', async ({ stream, at }) => {
    const events = [];
    for await (const event of stream('quick')) events.push(event);
    assert.match(events.map(([kind]) => kind).join(' '), /^task (statusUpdate )+artifactUpdate statusUpdate$/);
    const steps = events.flatMap(([, value]) => stepsIn(value)).flatMap((e) => e.step);
    assert.deepEqual([...new Set(steps)].filter((name) => /^step/.test(name)), ['step1', 'step2']);
    assert.equal(d.data(events.at(-2)[1].artifact.parts[0]).done.length, 2);
    assert.equal(events.at(-1)[1].status.state, d.completed);
    assert.ok(existsSync(at('second')));
  });

  it('cancels a plan, whose current step is rolled back', async ({ client, stream, at }) => {
    let cancelled, last;
    for await (const [, value] of stream('endless')) {
      last = value;
      if (!cancelled && stepsIn(value).some((e) => e.text?.trim() === 'waiting')) {
        assert.ok(existsSync(at('second')));
        cancelled = await client.cancelTask({ id: value.taskId }, auth);
        assert.ok(!existsSync(at('second')));
      }
    }
    assert.equal(cancelled.status.state, d.canceled);
    assert.equal(last.status.state, d.canceled);
    assert.ok(existsSync(at('first')));
  });

  it('is refused without the right token', async ({ client, request, send }) => {
    for (const options of [undefined, bearing('wrong')]) {
      await assert.rejects(client.sendMessage(request('checkpoint.create'), options), /bearer token/);
      await assert.rejects(client.sendMessageStream(request('checkpoint.create'), options).next(), /bearer token/);
    }
    assert.deepEqual(d.list(resultOf(await send('checkpoint.list'))), []);
  });
}
