package bucket

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/ckpt/ckpt/internal/base/errs"
)

const (
	// minio-go repeats a request that fails, but not one whose answer breaks off.
	requestTries = 6
	bodyTries    = 3
	// silence is how long a connection may carry nothing.
	silence = 20 * time.Second
)

// S3 is a Bucket under one prefix of an S3 bucket.
type S3 struct {
	client         minio.Core
	transport      *http.Transport
	bucket, prefix string
	anonymous      bool
}

// NewS3 makes no request. An empty endpoint is Amazon's, and an empty region is asked for.
func NewS3(endpoint, region, bucket, prefix string, creds credentials.Provider) (*S3, error) {
	at, err := url.Parse(cmp.Or(endpoint, "https://s3.amazonaws.com"))
	if err != nil || at.Scheme != "http" && at.Scheme != "https" || at.Host == "" || strings.Trim(at.Path, "/") != "" || at.User != nil {
		return nil, errs.New(errs.ErrInvalid, "the S3 endpoint must be of the form https://HOST[:PORT]")
	}
	if err := cmp.Or(s3utils.CheckValidBucketName(bucket), s3utils.CheckValidObjectNamePrefix(prefix)); err != nil {
		return nil, errs.New(errs.ErrInvalid, "s3://%s: %w", path.Join(bucket, prefix), err)
	}
	s := &S3{bucket: bucket, prefix: prefix, anonymous: creds == nil}
	secure := at.Scheme == "https"
	if s.anonymous {
		creds = &credentials.Static{}
	}
	s.transport, _ = minio.DefaultTransport(secure) // it never fails
	s.transport.DialContext = dial
	s.client.Client, err = minio.New(at.Host, &minio.Options{
		Creds: credentials.New(creds), Secure: secure, Region: region, Transport: s.transport, MaxRetries: requestTries,
	})
	return s, err
}

// Close lets go of idle connections.
func (s *S3) Close() { s.transport.CloseIdleConnections() }

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: silence / 2}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return impatient{conn}, nil
}

// impatient fails once nothing has moved, in either direction, for a while.
type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silence))
	return c.Conn.Read(p)
}

func (c impatient) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silence))
	return c.Conn.Write(p)
}

// List implements Bucket, a page at a time.
func (s *S3) List(ctx context.Context, folder string) (files []File, err error) {
	prefix := strings.TrimPrefix(path.Join(s.prefix, folder)+"/", "/")
	for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: prefix}) {
		if object.Err != nil {
			return nil, s.explain(ctx, object.Err)
		}
		if name, ok := strings.CutPrefix(object.Key, prefix); ok && name != "" && !strings.Contains(name, "/") {
			files = append(files, File{path.Join(folder, name), object.Size})
		}
	}
	return files, ctx.Err() // which ends a listing without a word
}

// Get implements Bucket.
func (s *S3) Get(ctx context.Context, name string, offset, length int64) (data []byte, err error) {
	if length == 0 {
		return nil, nil
	}
	if err := s.findRegion(ctx); err != nil {
		return nil, s.explain(ctx, err)
	}
	var opts minio.GetObjectOptions
	_ = opts.SetRange(offset, offset+length-1) // it refuses only an empty range
	for range bodyTries {
		var body io.ReadCloser
		body, _, _, err = s.client.GetObject(ctx, s.bucket, path.Join(s.prefix, name), opts)
		if err != nil {
			break
		}
		buf := bytes.NewBuffer(make([]byte, 0, length+bytes.MinRead))
		_, err = buf.ReadFrom(io.LimitReader(body, length))
		_ = body.Close()
		if err == nil {
			return buf.Bytes(), nil
		}
	}
	if minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return nil, nil
	}
	return nil, s.explain(ctx, err)
}

// findRegion repeats the one request that minio-go does not. It makes none once
// the region is known, and every use of a remote starts with a Get.
func (s *S3) findRegion(ctx context.Context) error {
	for try := 1; ; try++ {
		_, err := s.client.GetBucketLocation(ctx, s.bucket)
		if _, unanswered := errors.AsType[*url.Error](err); !unanswered {
			return nil // the request itself will meet the same refusal
		}
		if try == requestTries {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Duration(try) * minio.DefaultRetryUnit):
		}
	}
}

// Put implements Bucket. The server checks what arrives against its MD5.
func (s *S3) Put(ctx context.Context, name string, data []byte) error {
	opts := minio.PutObjectOptions{DisableMultipart: true, SendContentMd5: true, DisableContentSha256: true}
	_, err := s.client.Client.PutObject(ctx, s.bucket, path.Join(s.prefix, name), bytes.NewReader(data), int64(len(data)), opts)
	if err != nil {
		return s.explain(ctx, err)
	}
	return nil
}

// explain names the cause of a failure in the user's terms.
func (s *S3) explain(ctx context.Context, err error) error {
	host := s.client.EndpointURL().Host
	answer, answered := errors.AsType[minio.ErrorResponse](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case !answered:
		if request, ok := errors.AsType[*url.Error](err); ok {
			err = request.Err
		}
		return fmt.Errorf("no answer from the S3 endpoint %s: %w", host, err)
	case answer.Code == minio.NoSuchBucket:
		return errs.New(errs.ErrNotFound, "%s has no bucket %q", host, s.bucket)
	case answer.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case answer.StatusCode != http.StatusForbidden && answer.StatusCode != http.StatusUnauthorized:
		return fmt.Errorf("%s answers %s: %w", host, answer.Code, err)
	case s.anonymous:
		return errs.New(fs.ErrPermission, "no AWS credentials were found, and %s denies access without them", host)
	}
	return errs.New(fs.ErrPermission, "%s refuses the credentials (%s): %w", host, answer.Code, err)
}
