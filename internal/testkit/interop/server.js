import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import assert from 'node:assert/strict';

export const token = 'a-token-for-tests';

const plans = {
  quick: ['echo 1 > first', 'echo 2 > second'],
  endless: ['echo 1 > first', 'echo 2 > second; echo waiting; sleep 600'],
};

// serve starts the built server, with a directory, a home and a store of its own.
// It is stopped when the test ends, and must then exit 0.
export async function serve(t) {
  assert.ok(process.env.CKPT, 'run "make interop"');
  const home = realpathSync(mkdtempSync(join(tmpdir(), 'ckpt-interop-')));
  const dir = join(home, 'dir');
  mkdirSync(dir);
  const args = ['serve', '--listen', '127.0.0.1:0', '--root', dir];
  for (const [name, commands] of Object.entries(plans)) {
    const file = join(home, `${name}.yaml`);
    writeFileSync(file, JSON.stringify({ name, steps: commands.map((run, i) => ({ name: `step${i + 1}`, run })) }));
    args.push('--plan', file);
  }
  const server = spawn(process.env.CKPT, args, {
    cwd: dir,
    env: { PATH: process.env.PATH, HOME: home, CKPT_STORE: join(home, 'store'), CKPT_TOKEN: token },
  });
  let said = '';
  server.stderr.on('data', (chunk) => (said += chunk));
  const closed = once(server, 'close');
  t.after(async () => {
    server.kill('SIGTERM');
    const [code] = await closed;
    rmSync(home, { recursive: true });
    assert.equal(code, 0, said);
  });
  for await (const url of createInterface({ input: server.stdout })) {
    return { url, dir };
  }
  await closed;
  assert.fail(`the server printed no address: ${said}`);
}
