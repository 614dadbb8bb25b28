package remote_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/testkit/s3test"
	"github.com/ckpt/ckpt/store"
	"github.com/ckpt/ckpt/store/remote"
)

// requireAllFail has every call to a remote fail alike.
func requireAllFail(t *testing.T, p *place, m *machine, cp saved, kind error, message string) {
	t.Helper()
	errs := make([]error, 3)
	var calls sync.WaitGroup
	calls.Go(func() { _, errs[0] = p.open().Push(t.Context(), m.st, only(cp.ID)) })
	calls.Go(func() { _, errs[1] = m.tryPull(p) })
	calls.Go(func() { _, errs[2] = p.open().List(t.Context()) })
	calls.Wait()
	for _, err := range errs {
		require.ErrorContains(t, err, message)
		require.NotContains(t, err.Error(), "wrong-secret")
		if kind != nil {
			require.ErrorIs(t, err, kind)
		}
	}
	m.restores(cp)
}

func TestWrongCredentialsBucketOrEndpointAreEachNamed(t *testing.T) {
	t.Parallel()
	p, s := onS3(t)
	m := newMachine(t)
	cp := m.save()

	wrong := p.with(nil)
	wrong.opts.S3.AccessKeyID, wrong.opts.S3.SecretAccessKey = "wrong", "wrong-secret"
	requireAllFail(t, wrong, m, cp, fs.ErrPermission, "refuses the credentials")

	missing := p.with(nil)
	missing.location = "s3://no-such-bucket/prefix"
	requireAllFail(t, missing, m, cp, store.ErrNotFound, `has no bucket "no-such-bucket"`)

	s.Intercept(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	requireAllFail(t, p, m, cp, nil, "no answer from the S3 endpoint "+strings.TrimPrefix(s.URL, "http://"))
	unplaced := p.with(nil)
	unplaced.opts.S3.Region = ""
	requireAllFail(t, unplaced, m, cp, nil, "no answer from the S3 endpoint")

	s.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if r.URL.Query().Has("list-type") {
			s3test.Refuse(w, http.StatusBadRequest, "InvalidRequest")
		} else {
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			_, _ = w.Write([]byte("ckpt remote layout 1\n"))
		}
	})
	requireAllFail(t, p, m, cp, nil, "answers InvalidRequest")

	s.Intercept(nil)
	require.Empty(t, p.Files())
}

func TestRequestThatFailsOrBreaksOffIsRepeated(t *testing.T) {
	t.Parallel()
	p, s := onS3(t)
	from, to := newMachine(t), newMachine(t)
	from.Write("file", testkit.Noise(1, 100<<10))
	cp := from.save()
	p.opts.S3.Region = ""
	var mu sync.Mutex
	tries := make(map[string]int)
	s.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		mu.Lock()
		request := r.Method + r.URL.String() + r.Header.Get("Range")
		tries[request]++
		try := tries[request]
		mu.Unlock()
		switch {
		case try < 3 && r.URL.Query().Has("location"):
			panic(http.ErrAbortHandler)
		case try == 1:
			s3test.Refuse(w, http.StatusServiceUnavailable, "SlowDown")
		case try == 2 && r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/packs/"):
			whole := httptest.NewRecorder()
			server.ServeHTTP(whole, r)
			maps.Copy(w.Header(), whole.Header())
			_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
		default:
			server.ServeHTTP(w, r)
		}
	})
	from.push(p, cp)
	to.pull(p)
	to.restores(cp)
}

func TestPushThatIsRefusedOrCancelledHalfWayLeavesNoRecord(t *testing.T) {
	t.Parallel()
	p, s := onS3(t)
	m := newMachine(t)
	m.Write("file", "1")
	cp := m.save("green")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, folder := range []string{"packs", "indexes", "tags", "checkpoints"} {
		s.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Method != http.MethodPut || !strings.Contains(r.URL.Path, "/"+folder+"/") {
				server.ServeHTTP(w, r)
				return
			}
			if folder == "checkpoints" {
				cancel()
			}
			s3test.Refuse(w, http.StatusForbidden, "AccessDenied")
		})
		_, err := p.open().Push(ctx, m.st, only(cp.ID))
		require.ErrorIs(t, err, map[bool]error{false: fs.ErrPermission, true: context.Canceled}[folder == "checkpoints"])
		require.Empty(t, p.list())
	}
	s.Intercept(nil)
	require.Less(t, m.push(p, cp).Sent, int64(1<<10))
	require.Equal(t, []string{"green"}, p.list()[0].Tags)
}

// bareEnvironment has no AWS settings but these, and a home of its own.
func bareEnvironment(t *testing.T, home testkit.Dir, settings ...string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", home.Path)
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

func TestCredentialsComeFromTheEnvironmentOrTheSharedFile(t *testing.T) {
	p, s := onS3(t)
	m, home := newMachine(t), testkit.TempDir(t)
	m.push(p, m.save())
	list := func(settings ...string) error {
		bareEnvironment(t, home, append(settings, "AWS_ENDPOINT_URL="+s.URL)...)
		r, err := remote.Open(p.location, remote.Options{})
		if err == nil {
			defer r.Close()
			_, err = r.List(t.Context())
		}
		return err
	}
	require.NoError(t, list(s.Env()...))
	require.ErrorContains(t, list(), "no AWS credentials were found")
	require.ErrorContains(t, list("AWS_ACCESS_KEY_ID=alone"), "only one of")
	require.ErrorContains(t, list("AWS_PROFILE=work"), `read the AWS profile "work"`)

	profile := fmt.Sprintf("\r\naws_access_key_id = %s\r\naws_secret_access_key = %s\r\n", s.Key, s.Secret)
	home.Write(".aws/credentials", "\ufeff[work]"+profile)
	require.NoError(t, list("AWS_PROFILE=work"))
	require.ErrorContains(t, list(), "no AWS credentials were found")
	home.Write(".aws/credentials", "[default]"+profile)
	require.NoError(t, list())
	home.Write(".aws/credentials", "[default")
	require.ErrorContains(t, list(), `read the AWS profile "default"`)
}

func TestMetadataServiceIsAskedOnlyWhenTold(t *testing.T) {
	p, s := onS3(t)
	m := newMachine(t)
	m.push(p, m.save())
	var asked atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		w.Header().Set("Connection", "close")
		_ = json.NewEncoder(w).Encode(map[string]string{
			"AccessKeyId": s.Key, "SecretAccessKey": s.Secret, "Expiration": time.Now().Add(time.Hour).Format(time.RFC3339),
		})
	}))
	defer service.Close()
	bareEnvironment(t, testkit.TempDir(t), "AWS_CONTAINER_CREDENTIALS_FULL_URI="+service.URL)

	p.opts.S3 = remote.S3Options{Endpoint: s.URL, Region: s3test.Region}
	_, err := p.open().List(t.Context())
	require.ErrorIs(t, err, fs.ErrPermission)
	require.Zero(t, asked.Load())

	p.opts.S3.InstanceRole = true
	require.Len(t, p.list(), 1)
	require.EqualValues(t, 1, asked.Load())
}
