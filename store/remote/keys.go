package remote

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"filippo.io/age"
	"lukechampine.com/blake3"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/internal/content/object"
)

// plain is the realm of all that is not encrypted.
const plain = "plain"

// nameKey blinds the names of objects and tags. It is derived from a set of
// recipients, so that a push needs no secret to see what the remote has, while
// the remote, which never learns the recipients, cannot test for known content.
type nameKey object.ID

func (k nameKey) blind(name []byte) (blinded object.ID) {
	h := blake3.New(len(blinded), k[:])
	_, _ = h.Write(name)
	h.Sum(blinded[:0])
	return blinded
}

// realm starts the name of every file that is written under this key. Content is
// shared only within a realm.
func (k nameKey) realm() string {
	if k == (nameKey{}) {
		return plain
	}
	sum := k.blind(nil)
	return hex.EncodeToString(sum[:8])
}

type keys struct {
	recipients []age.Recipient
	identities []age.Identity
	names      nameKey
}

// parseKeys never puts a key into an error, since it may be a secret one.
func parseKeys(recipients, identities []string) (*keys, error) {
	k := new(keys)
	derive := len(recipients) == 0
	for i, text := range identities {
		var public fmt.Stringer
		if identity, err := age.ParseX25519Identity(text); err == nil {
			k.identities = append(k.identities, identity)
			public = identity.Recipient()
		} else if identity, err := age.ParseHybridIdentity(text); err == nil {
			k.identities = append(k.identities, identity)
			public = identity.Recipient()
		} else {
			return nil, errs.New(errs.ErrInvalid, "identity %d is not an age secret key, which starts with AGE-SECRET-KEY-; age-keygen makes one", i+1)
		}
		if derive {
			recipients = append(recipients, public.String())
		}
	}
	for i, text := range recipients {
		if isSSHKey(text) {
			return nil, errs.New(errs.ErrInvalid, "recipient %d is an SSH key. Those are often published, and a recipient here must stay private: "+
				"whoever knows it can test what the remote holds. Make a key for this with: age-keygen -o ckpt-key.txt", i+1)
		}
		parsed, err := age.ParseRecipients(strings.NewReader(text))
		if err != nil || len(parsed) != 1 || strings.ContainsAny(text, "\r\n") {
			return nil, errs.New(errs.ErrInvalid, "recipient %d is not an age public key, which starts with age1", i+1)
		}
		k.recipients = append(k.recipients, parsed...)
	}
	if len(recipients) > 0 {
		set := slices.Compact(slices.Sorted(slices.Values(recipients)))
		blake3.DeriveKey(k.names[:], "ckpt remote 1 names", []byte(strings.Join(set, "\n")))
	}
	return k, nil
}

func isSSHKey(text string) bool {
	return slices.ContainsFunc([]string{"ssh-", "ecdsa-sha2-", "sk-", "-----BEGIN OPENSSH", "---- BEGIN SSH2"}, func(kind string) bool { return strings.HasPrefix(text, kind) })
}

// appendEncrypted appends data as an age file, or with no recipients as it is.
func (k *keys) appendEncrypted(b, data []byte) ([]byte, error) {
	if len(k.recipients) == 0 {
		return append(b, data...), nil
	}
	out := bytes.NewBuffer(b)
	w, err := age.Encrypt(out, k.recipients...)
	if err != nil {
		return nil, errs.New(errs.ErrInvalid, "encrypt: %w", err)
	}
	_, _ = w.Write(data) // a bytes.Buffer takes anything
	_ = w.Close()
	return out.Bytes(), nil
}

// decrypt is the inverse of appendEncrypted, for a file of that realm.
func (k *keys) decrypt(realm string, data []byte) ([]byte, error) {
	switch {
	case realm == plain:
		return data, nil
	case len(k.identities) == 0:
		return nil, fmt.Errorf("%w, and no identity was given", ErrEncrypted)
	}
	r, err := age.Decrypt(bytes.NewReader(data), k.identities...)
	if _, wrongKey := errors.AsType[*age.NoIdentityMatchError](err); wrongKey {
		return nil, fmt.Errorf("%w to another key than the identity given", ErrEncrypted)
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
