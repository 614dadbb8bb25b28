package bucket

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/ckpt/ckpt/internal/base/errs"
)

// DefaultRegion is the one to sign for until another is known.
const DefaultRegion = "us-east-1"

const (
	// The SDK repeats a request that fails, but not one whose answer breaks off.
	requestTries = 6
	bodyTries    = 3
)

var bucketName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[[:alnum:]][\w.:-]{1,61}[[:alnum:]]$`) })

// S3 is a Bucket under one prefix of an S3 bucket.
type S3 struct {
	client         *s3.Client
	http           httpClient
	host           string
	bucket, prefix string
	// region is where the bucket has last been said to be.
	region atomic.Pointer[string]
}

// NewS3 makes no request. The configuration's client must be from HTTPClient, and its credentials may be nil.
func NewS3(cfg aws.Config, endpoint, bucket, prefix string) (*S3, error) {
	if !bucketName().MatchString(bucket) {
		return nil, errs.New(errs.ErrInvalid, "%q is not the name of a bucket", bucket)
	}
	s := &S3{bucket: bucket, prefix: prefix, http: keepingConnections(cfg.HTTPClient)}
	s.region.Store(&cfg.Region)
	var err error
	s.client = s3.NewFromConfig(cfg, func(o *s3.Options) {
		if endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		s.host, err = hostOf(aws.ToString(o.BaseEndpoint))
		o.UsePathStyle = !strings.HasSuffix(s.host, ".amazonaws.com") && !strings.HasSuffix(s.host, ".aliyuncs.com")
		if o.BaseEndpoint != nil { // which the SDK would refuse beside these
			o.EndpointOptions.UseDualStackEndpoint = aws.DualStackEndpointStateDisabled
			o.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateDisabled
		}
		if o.Credentials != nil {
			o.Credentials = withoutSecrets(o.Credentials)
		}
		o.HTTPClient = s.http
		o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
			r.MaxAttempts = requestTries
			r.MaxBackoff = time.Second
			r.RateLimiter = ratelimit.None
		})
		// Many servers know neither Amazon's newer checksums nor "100 Continue".
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.ContinueHeaderThresholdBytes = -1
		o.APIOptions = append(o.APIOptions, withoutAcceptEncoding)
	})
	return s, err
}

// withoutAcceptEncoding keeps the SDK from sending and signing that header. Google's storage rewrites it, and then finds the signature wrong.
func withoutAcceptEncoding(stack *middleware.Stack) error {
	_, _ = stack.Finalize.Remove("DisableAcceptEncodingGzip")
	return nil
}

func hostOf(endpoint string) (string, error) {
	at, err := url.Parse(cmp.Or(endpoint, "https://s3.amazonaws.com"))
	if err != nil || at.Scheme != "http" && at.Scheme != "https" || at.Host == "" || at.RawQuery+at.Fragment != "" || at.User != nil {
		return "", errs.New(errs.ErrInvalid, "the S3 endpoint must be of the form https://HOST[:PORT][/PATH]")
	}
	return at.Host, nil
}

// Close lets go of idle connections.
func (s *S3) Close() { s.http.CloseIdleConnections() }

// call makes a request, and once more if the answer is that the bucket lies in another region.
func (s *S3) call(ctx context.Context, request func(inRegion func(*s3.Options)) error) error {
	if provider := s.client.Options().Credentials; provider != nil {
		if _, err := provider.Retrieve(ctx); err != nil {
			return s.explain(ctx, err)
		}
	}
	region := *s.region.Load()
	inRegion := func(o *s3.Options) {
		o.Region = region
		if o.BaseEndpoint != nil { // whose region need not be fit for a host's name
			o.Region = DefaultRegion
			s3.WithSigV4SigningRegion(region)(o)
		}
	}
	err := request(inRegion)
	if _, right := answerOf(err); right != "" && right != region {
		region = right
		s.region.Store(&right)
		err = request(inRegion)
	}
	return s.explain(ctx, err)
}

// credentialsError is a failure to get credentials. The SDK may meet one in the middle of a request, when it renews them.
type credentialsError struct{ error }

// withoutSecrets names the provider's errors, and replaces the one that repeats all that a credential_process has printed.
func withoutSecrets(provider aws.CredentialsProvider) aws.CredentialsProviderFunc {
	return func(ctx context.Context) (aws.Credentials, error) {
		keys, err := provider.Retrieve(ctx)
		if err != nil && strings.Contains(err.Error(), "parse failed of process output") {
			err = errors.New("what the profile's credential_process prints is not the JSON that AWS asks for")
		}
		if err != nil {
			return keys, credentialsError{errs.New(fs.ErrPermission, "the AWS credentials cannot be had: %w", err)}
		}
		return keys, nil
	}
}

// answerOf returns the status of the answer that an error is about, if any, and the region that it names.
func answerOf(err error) (status int, region string) {
	failed, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || failed.Response == nil || failed.Response.Response == nil {
		return 0, ""
	}
	return failed.Response.StatusCode, failed.Response.Header.Get(regionHeader)
}

// List implements Bucket, a page at a time.
func (s *S3) List(ctx context.Context, folder string) (files []File, err error) {
	prefix := strings.TrimPrefix(path.Join(s.prefix, folder)+"/", "/")
	pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: &prefix, Delimiter: new("/")})
	for pages.HasMorePages() {
		var page *s3.ListObjectsV2Output
		err := s.call(ctx, func(inRegion func(*s3.Options)) (err error) {
			page, err = pages.NextPage(ctx, inRegion)
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			if name, ok := strings.CutPrefix(aws.ToString(object.Key), prefix); ok && name != "" && !strings.Contains(name, "/") {
				files = append(files, File{path.Join(folder, name), aws.ToInt64(object.Size)})
			}
		}
	}
	return files, nil
}

// Get implements Bucket.
func (s *S3) Get(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	if length == 0 {
		return nil, nil
	}
	input := &s3.GetObjectInput{Bucket: &s.bucket, Key: new(path.Join(s.prefix, name)), Range: new(fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))}
	data := bytes.NewBuffer(make([]byte, 0, length+bytes.MinRead))
	err := s.call(ctx, func(inRegion func(*s3.Options)) (brokeOff error) {
		for range bodyTries {
			object, err := s.client.GetObject(ctx, input, inRegion)
			if status, _ := answerOf(err); status == http.StatusRequestedRangeNotSatisfiable {
				return nil
			}
			if err != nil {
				return err
			}
			data.Reset()
			_, brokeOff = data.ReadFrom(io.LimitReader(object.Body, length))
			_ = object.Body.Close()
			if brokeOff == nil {
				break
			}
		}
		return brokeOff
	})
	return data.Bytes(), err
}

// Put implements Bucket. The server checks what arrives against its MD5.
func (s *S3) Put(ctx context.Context, name string, data []byte) error {
	sum := md5.Sum(data)
	input := s3.PutObjectInput{Bucket: &s.bucket, Key: new(path.Join(s.prefix, name)), ContentMD5: new(base64.StdEncoding.EncodeToString(sum[:]))}
	return s.call(ctx, func(inRegion func(*s3.Options)) error {
		input.Body = bytes.NewReader(data)
		_, err := s.client.PutObject(ctx, &input, inRegion)
		return err
	})
}

// explain names the cause of a failure in the user's terms.
func (s *S3) explain(ctx context.Context, err error) error {
	answer, answered := errors.AsType[smithy.APIError](err)
	credentials, lacksCredentials := errors.AsType[credentialsError](err)
	switch status, _ := answerOf(err); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case lacksCredentials:
		return credentials.error
	case !answered:
		if request, ok := errors.AsType[*url.Error](err); ok {
			err = request.Err
		}
		return fmt.Errorf("no answer from the S3 endpoint %s: %w", s.host, err)
	case answer.ErrorCode() == "NoSuchBucket":
		return errs.New(errs.ErrNotFound, "%s has no bucket %q", s.host, s.bucket)
	case answer.ErrorCode() == "NoSuchKey", answer.ErrorCode() == "NotFound":
		return fs.ErrNotExist
	case status != http.StatusForbidden && status != http.StatusUnauthorized:
		return fmt.Errorf("%s answers %s: %s", s.host, answer.ErrorCode(), answer.ErrorMessage())
	case s.client.Options().Credentials == nil:
		return errs.New(fs.ErrPermission, "no AWS credentials were found, and %s denies access without them", s.host)
	}
	return errs.New(fs.ErrPermission, "%s refuses the credentials (%s): %s", s.host, answer.ErrorCode(), answer.ErrorMessage())
}
