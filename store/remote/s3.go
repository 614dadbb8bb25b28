package remote

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/ckpt/ckpt/internal/base/errs"
	"github.com/ckpt/ckpt/store/remote/internal/bucket"
)

// S3Options says how to reach an s3:// remote. What is empty comes from the
// environment, as for Amazon's own tools.
type S3Options struct {
	// Endpoint is a URL. The default is $AWS_ENDPOINT_URL_S3, $AWS_ENDPOINT_URL, or Amazon's.
	Endpoint string
	// Region defaults to $AWS_REGION, $AWS_DEFAULT_REGION, or what the server says.
	Region string
	// The credentials default to $AWS_ACCESS_KEY_ID and its fellows, then to the
	// profile $AWS_PROFILE of the shared files, and then to none.
	AccessKeyID, SecretAccessKey, SessionToken string
	// InstanceRole takes the credentials from the role of this machine or container
	// instead. Nothing else makes ckpt ask a metadata service.
	InstanceRole bool
}

func (o *S3Options) open(bucketAndPrefix string) (*bucket.S3, error) {
	name, prefix, _ := strings.Cut(bucketAndPrefix, "/")
	prefix = strings.Trim(prefix, "/")
	if prefix != "" && (!fs.ValidPath(prefix) || prefix == ".") {
		return nil, errs.New(errs.ErrInvalid, "the prefix %q has an empty part, '.' or '..'", prefix)
	}
	creds, err := o.credentials()
	if err != nil {
		return nil, err
	}
	endpoint := cmp.Or(o.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	return bucket.NewS3(endpoint, cmp.Or(o.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")), name, prefix, creds)
}

// credentials returns nil if there are none. Unlike minio-go's chain, it does not
// pass over a source that is there but broken.
func (o *S3Options) credentials() (credentials.Provider, error) {
	if o.InstanceRole {
		return &credentials.IAM{}, nil
	}
	keys := credentials.Value{AccessKeyID: o.AccessKeyID, SecretAccessKey: o.SecretAccessKey, SessionToken: o.SessionToken}
	if keys == (credentials.Value{}) {
		keys, _ = new(credentials.EnvAWS).RetrieveWithCredContext(nil) // it never fails
	}
	if (keys.AccessKeyID == "") != (keys.SecretAccessKey == "") {
		return nil, errs.New(errs.ErrInvalid, "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is given")
	}
	keys.SignerType = credentials.SignatureV4
	if keys.AccessKeyID != "" {
		return &credentials.Static{Value: keys}, nil
	}
	shared := new(credentials.FileAWSCredentials)
	keys, err := shared.RetrieveWithCredContext(nil)
	_, homeErr := os.UserHomeDir()
	absent := err != nil && (errors.Is(err, fs.ErrNotExist) || homeErr != nil || strings.Contains(err.Error(), "does not exist"))
	switch {
	case absent && os.Getenv("AWS_PROFILE") == "", err == nil && keys.AccessKeyID == "":
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read the AWS profile %q: %w", cmp.Or(os.Getenv("AWS_PROFILE"), "default"), err)
	}
	return shared, nil
}
