package remote_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/testkit"
	"github.com/ckpt/ckpt/internal/testkit/s3test"
	"github.com/ckpt/ckpt/store/remote"
)

// bareEnvironment has no AWS settings but these, and a home of its own.
func bareEnvironment(t *testing.T, home testkit.Dir, settings ...string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") && name != "AWS_EC2_METADATA_SERVICE_ENDPOINT" {
			t.Setenv(name, "")
		}
	}
	testkit.SetHome(t, home.Path)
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
	temporary := testkit.TempDir(t)
	t.Setenv("TMPDIR", temporary.Path)
	require.NoError(t, list("AWS_PROFILE=work"))
	require.Len(t, temporary.Tree(), 1, "no copy of the secrets stays")
	require.ErrorContains(t, list(), "no AWS credentials were found")
	home.Write(".aws/credentials", "[default]"+profile)
	require.NoError(t, list())
	home.Write(".aws/credentials", "[default]\naws_access_key_id = alone\n")
	require.ErrorContains(t, list(), `read the AWS profile "default"`)
	home.Write(".aws/credentials", "[default]\nrole_arn = arn:aws:iam::1:role/a\nsource_profile = me\n[me]\nregion = eu-west-3\n")
	require.ErrorContains(t, list(), `"me" is the source of a role, and has no credentials`)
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

// listWith lists a remote as the variables and a file of profiles say. Whatever it may ask by default is on loopback too.
func listWith(t *testing.T, p *place, opts remote.S3Options, profiles string, settings ...string) error {
	home := testkit.TempDir(t)
	home.Write(".aws/config", profiles)
	bareEnvironment(t, home, settings...)
	r, err := remote.Open(p.location, remote.Options{S3: opts})
	if err != nil {
		return err
	}
	defer r.Close()
	found, err := r.List(t.Context())
	require.Equal(t, err == nil, len(found.Checkpoints) == 1)
	return err
}

func pushedToS3(t *testing.T) (*place, *s3test.Server) {
	p, s := onS3(t)
	m := newMachine(t)
	m.push(p, m.save())
	return p, s
}

func TestAProfileNamesTheEndpointTheRegionAndAProgramForCredentials(t *testing.T) {
	testkit.NotOnWindows(t, testkit.NoShell)
	p, s := pushedToS3(t)
	program := fmt.Sprintf(`credential_process = echo '{"Version": 1, "AccessKeyId": "%s", "SecretAccessKey": "%s"}'`, s.Key, s.Secret)
	s.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		assert.Contains(t, r.Header.Get("Authorization"), "/eu-west-3/s3/")
		server.ServeHTTP(w, r)
	})
	for _, endpoint := range []string{"endpoint_url = " + s.URL, "services = own\n[services own]\ns3 =\n  endpoint_url = " + s.URL} {
		require.NoError(t, listWith(t, p, remote.S3Options{}, "[profile work]\nregion = eu-west-3\n"+program+"\n"+endpoint, "AWS_PROFILE=work"))
	}
	err := listWith(t, p, remote.S3Options{Endpoint: s.URL}, "[default]\ncredential_process = false")
	require.ErrorContains(t, err, "the AWS credentials cannot be had")
	seen := testkit.TempDir(t).At("seen")
	onRenewal := fmt.Sprintf(`'{"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "hush", "Expiration": "2000-01-01T00:00:00Z"}'$(mkdir %s 2>&1)`, seen)
	for _, printed := range []string{`hush`, `'{"Version": "hush"}'`, `'{"Expiration": "hush"}'`, onRenewal} {
		err = listWith(t, p, remote.S3Options{Endpoint: s.URL}, "[default]\ncredential_process = echo "+printed)
		require.ErrorContains(t, err, "the AWS credentials cannot be had: what the profile's credential_process prints is not the JSON")
		require.NotContains(t, err.Error(), "no answer")
		require.NotContains(t, err.Error(), "hush")
	}
}

func TestKeysAndAnEndpointAreEnoughWhateverTheProfileSays(t *testing.T) {
	p, s := pushedToS3(t)
	for profiles, setting := range map[string]string{
		"": "AWS_PROFILE=gone",
		"[default]\nrole_arn = arn:aws:iam::1:role/a\nsource_profile = gone": "AWS_PROFILE=",
		"[default]\nuse_dualstack_endpoint = true\nuse_fips_endpoint = true": "AWS_REGION=my_region",
	} {
		require.NoError(t, listWith(t, p, remote.S3Options{}, profiles, append(s.Env(), setting)...), profiles)
	}
}

func TestKeysAloneAreEnoughIfTheProfileIsMissing(t *testing.T) {
	bareEnvironment(t, testkit.TempDir(t), "AWS_PROFILE=gone", "AWS_ACCESS_KEY_ID=key", "AWS_SECRET_ACCESS_KEY=secret")
	r, err := remote.Open("s3://bucket/prefix", remote.Options{}) // which makes no request
	require.NoError(t, err)
	r.Close()
}

// credentialService plays STS and the metadata services, and counts the requests to the latter.
func credentialService(t *testing.T, s *s3test.Server) (url string, asked *atomic.Int64) {
	asked = new(atomic.Int64)
	expires := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		if action := r.FormValue("Action"); action != "" {
			assert.Equal(t, "arn:aws:iam::1:role/backup", r.FormValue("RoleArn"))
			_, _ = fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>
				<SessionToken></SessionToken><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`, action, s.Key, s.Secret, expires)
			return
		}
		asked.Add(1)
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
		if strings.HasSuffix(r.URL.Path, "/token") || strings.HasSuffix(r.URL.Path, "/security-credentials/") {
			_, _ = io.WriteString(w, "name")
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]string{"Code": "Success", "AccessKeyId": s.Key, "SecretAccessKey": s.Secret, "Expiration": expires})
	}))
	t.Cleanup(service.Close)
	return service.URL, asked
}

func TestAProfileAssumesARoleAndAsksNoMetadataServiceUnlessTold(t *testing.T) {
	p, s := pushedToS3(t)
	service, asked := credentialService(t, s)
	tokens := testkit.TempDir(t)
	tokens.Write("token", "signed")
	const role = "[default]\nrole_arn = arn:aws:iam::1:role/backup\n"
	container := "AWS_CONTAINER_CREDENTIALS_FULL_URI=" + service
	list := func(told bool, profiles string, settings ...string) error {
		return listWith(t, p, remote.S3Options{Endpoint: s.URL, InstanceRole: told}, profiles,
			append(settings, "AWS_ENDPOINT_URL="+service, "AWS_EC2_METADATA_SERVICE_ENDPOINT="+service)...)
	}
	require.NoError(t, list(false, role+"source_profile = me\n[profile me]\naws_access_key_id = mine\naws_secret_access_key = mine"))
	require.NoError(t, list(true, "", "AWS_ROLE_ARN=arn:aws:iam::1:role/backup", "AWS_WEB_IDENTITY_TOKEN_FILE="+tokens.At("token")))
	require.NoError(t, list(true, "", "AWS_ACCESS_KEY_ID="+s.Key, "AWS_SECRET_ACCESS_KEY="+s.Secret, container))
	require.NoError(t, list(false, role+"web_identity_token_file = "+tokens.At("token")))
	require.Zero(t, asked.Load())

	for name, c := range map[string]struct {
		profiles string
		settings []string
	}{
		"a machine":               {profiles: "[default]\ndefaults_mode = auto"},
		"a container":             {settings: []string{container}},
		"a role from a machine":   {profiles: role + "credential_source = Ec2InstanceMetadata"},
		"a role from a container": {role + "credential_source = EcsContainer", []string{container}},
		"a role with no source":   {profiles: role},
	} {
		require.Error(t, list(false, c.profiles, c.settings...), name)
		require.Zero(t, asked.Load(), name)
		require.NoError(t, list(true, c.profiles, c.settings...), name)
		require.NotZero(t, asked.Swap(0), name)
	}
}

func TestABucketInAnotherRegionIsFollowed(t *testing.T) {
	t.Parallel()
	for name, redirect := range map[string]func(w http.ResponseWriter){
		"as Amazon says it": func(w http.ResponseWriter) {
			w.Header().Set("X-Amz-Bucket-Region", s3test.Region)
			s3test.Refuse(w, http.StatusMovedPermanently, "PermanentRedirect")
		},
		"in the text alone": func(w http.ResponseWriter) {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, "<Error><Code>AuthorizationHeaderMalformed</Code><Region>"+s3test.Region+"</Region></Error>")
		},
	} {
		p, s := onS3(t)
		p.opts.S3.Region = "eu-north-1"
		s.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if strings.Contains(r.Header.Get("Authorization"), "/"+s3test.Region+"/") {
				server.ServeHTTP(w, r)
			} else {
				redirect(w)
			}
		})
		m := newMachine(t)
		m.push(p, m.save())
		require.Len(t, p.list(), 1, name)
	}
}

func TestACertificateBundleIsTrusted(t *testing.T) {
	p, s := pushedToS3(t)
	plain, err := url.Parse(s.URL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(plain)
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	secure := httptest.NewUnstartedServer(proxy)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	certificates := testkit.TempDir(t)
	certificates.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))

	opts := remote.S3Options{Endpoint: secure.URL, AccessKeyID: s.Key, SecretAccessKey: s.Secret}
	require.ErrorContains(t, listWith(t, p, opts, "", "AWS_MAX_ATTEMPTS=1"), "unknown authority")
	require.NoError(t, listWith(t, p, opts, "", "AWS_CA_BUNDLE="+certificates.At("ca.pem")))
	require.NoError(t, listWith(t, p, opts, "", "AWS_CA_BUNDLE="+certificates.At("ca.pem"), "AWS_PROFILE=gone"))
	require.ErrorIs(t, listWith(t, p, opts, "", "AWS_CA_BUNDLE="+certificates.At("gone.pem")), fs.ErrNotExist)
}

func TestAFileWithAMarkThatCannotBeCopiedIsNamedWithTheRemedy(t *testing.T) {
	homes := testkit.TempDir(t)
	for _, name := range []string{"config", "credentials"} {
		home := homes.Sub(name)
		home.Write(".aws/"+name, "\ufeff[default]\n")
		bareEnvironment(t, home, "TMPDIR="+home.At("missing"), "TMP="+home.At("missing"))
		_, err := remote.Open("s3://bucket/prefix", remote.Options{}) // which makes no request
		require.ErrorContains(t, err, name+" as UTF-8 with no byte order mark")
	}
}
