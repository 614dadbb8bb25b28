package remote_test

import (
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/content/object"
	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/store"
	"github.com/ckpt/ckpt/store/remote"
)

func TestEncryptedPushNeedsNoSecretAndShowsNothing(t *testing.T) {
	everywhere(t, func(t *testing.T, p *place) {
		ana, ben, m := newKey(t), newKey(t), newMachine(t)
		both := []string{ana.Recipient().String(), ben.Recipient().String()}
		content := testkit.Noise(1, 50<<10)
		m.Write("secret-name", content)
		cp := m.save("secret-tag")
		require.True(t, m.push(p.with(both), cp).Encrypted)

		// Another store, with the keys in another order, still sends only what is new.
		other := newMachine(t)
		other.Write("copy", content)
		require.Less(t, other.push(p.with([]string{both[1], both[0], both[1]}), other.save()).Sent, int64(4<<10))

		hash := object.Sum([]byte(content))
		for _, secret := range []string{content[:32], "secret-name", "secret-tag", m.Path, string(hash[:8]), hash.String(), both[0], both[1]} {
			require.NotContains(t, p.everything(), secret)
		}
		for _, key := range []*age.X25519Identity{ana, ben} {
			to := newMachine(t)
			to.pull(p.with(nil, key.String()), "secret-tag")
			to.restores(cp)
		}
	})
}

func TestWrongOrMissingKeyIsNamedAndChangesNothing(t *testing.T) {
	everywhere(t, func(t *testing.T, p *place) {
		from, to := newMachine(t), newMachine(t)
		from.Write("file", "1")
		cp := from.save("green")
		from.push(p.with(nil, newKey(t).String()), cp)
		before := p.everything()

		for why, without := range map[string]*place{"no identity was given": p, "another key": p.with(nil, newKey(t).String())} {
			for _, names := range [][]string{nil, {cp.ID.String()}, {"green"}} {
				_, err := to.tryPull(without, names...)
				require.ErrorIs(t, err, remote.ErrEncrypted)
				require.ErrorContains(t, err, why)
			}
			_, err := without.open().List(t.Context())
			require.ErrorIs(t, err, remote.ErrEncrypted)
		}
		_, err := p.open().Push(t.Context(), from.st, only(cp.ID))
		require.ErrorIs(t, err, remote.ErrEncrypted, "a forgotten recipient must not give secrets away")

		to.isEmpty()
		require.Equal(t, before, p.everything())
	})
}

func TestCheckpointsUnderOtherKeysArePassedOver(t *testing.T) {
	t.Parallel()
	hybrid, err := age.GenerateHybridIdentity()
	require.NoError(t, err)
	p, from, to := inFolder(t), newMachine(t), newMachine(t)
	mine := p.with(nil, hybrid.String())
	var all []saved
	for _, under := range []*place{p, mine, p.with(nil, newKey(t).String())} {
		from.Write("file", strings.Repeat("x", len(all)))
		all = append(all, from.save())
		from.push(under, all[len(all)-1])
	}

	listed, err := mine.open().List(t.Context())
	require.NoError(t, err)
	require.Equal(t, 1, listed.Locked)
	require.Equal(t, []string{"passed over 1 checkpoint encrypted to other keys"}, to.pull(mine).Warnings)
	to.restores(all[:2]...)

	_, err = p.open().Push(t.Context(), from.st, only(all[2].ID))
	require.ErrorIs(t, err, remote.ErrEncrypted, "one plain checkpoint does not make the remote a plain one")
	require.Equal(t, []string{"the remote also has 1 checkpoint that anyone there can read"}, from.push(mine, all[2]).Warnings)
	require.Equal(t, 1, to.pull(mine).Added)

	mixed := p.with([]string{hybrid.Recipient().String(), newKey(t).Recipient().String()})
	_, err = mixed.open().Push(t.Context(), from.st, only(all[0].ID))
	require.ErrorIs(t, err, store.ErrInvalid, "age does not mix post-quantum keys with others")
}

func TestTagFollowsAChangeOfRecipients(t *testing.T) {
	t.Parallel()
	p, from, first := inFolder(t), newMachine(t), newKey(t)
	recipients := []string{first.Recipient().String()}
	for range 4 {
		cp := from.save("green")
		from.push(p.with(recipients), cp)
		require.Equal(t, cp.ID, newMachine(t).pull(p.with(nil, first.String()), "green").Checkpoints[0].ID)
		recipients = append(recipients, newKey(t).Recipient().String())
	}
}

func TestRealmOfARecipientIsPartOfTheLayout(t *testing.T) {
	p, m := inFolder(t), newMachine(t)
	m.push(p.with([]string{"age1xkvtyfvzcwps8s6p9vkruftjc6encwnmxq0qpapvr55drmq3u32q3qhktf"}), m.save())
	require.Contains(t, p.under("packs")[0], "packs/73dc695aa858c5e2.")
}

func TestBadKeyIsRefusedAndNeverShown(t *testing.T) {
	key := newKey(t)
	secret, public := key.String(), key.Recipient().String()
	for _, opts := range []remote.Options{
		{Recipients: []string{secret}}, {Recipients: []string{""}}, {Recipients: []string{public + "\n" + public}},
		{Identities: []string{public}}, {Identities: []string{secret[:len(secret)-1]}},
	} {
		_, err := remote.Open(t.TempDir(), opts)
		require.ErrorIs(t, err, store.ErrInvalid)
		require.NotContains(t, err.Error(), secret[20:40])
	}
}
