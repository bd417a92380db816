package snapshot

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"keelson.dev/keelson/internal/redact"
	"keelson.dev/keelson/spec"
)

const (
	// An outage must not hold up for long the change that waits for a snapshot.
	requestTimeout = 30 * time.Second
	attempts       = 3
	// transferTimeout allows etcd's largest database at 20 Mbit/s.
	transferTimeout = time.Hour
)

// bucket is the place in S3.
type bucket struct {
	client               *minio.Client
	transport            *http.Transport
	config               spec.S3
	prefix               string
	accessKey, secretKey string
	sessionToken         string
}

func newBucket(options Options) (*bucket, error) {
	config := *options.S3
	// The URL stays out of the error, as it may hold a password.
	invalid := errors.New("the S3 endpoint is not an http or https URL with only a host and port; " +
		"write one such as https://s3.example.com")
	endpoint, err := url.Parse(config.Endpoint)
	if err != nil || (endpoint.Scheme != "http" && endpoint.Scheme != "https") || endpoint.User != nil ||
		strings.Trim(endpoint.Path, "/") != "" || strings.ContainsAny(config.Endpoint, "?#") {
		return nil, invalid
	}
	// Keys that come from files often end in a newline.
	b := &bucket{
		config:       config,
		accessKey:    strings.TrimSpace(options.AccessKey),
		secretKey:    strings.TrimSpace(options.SecretKey),
		sessionToken: strings.TrimSpace(options.SessionToken),
	}
	if prefix := strings.Trim(config.Prefix, "/"); prefix != "" {
		b.prefix = prefix + "/"
	}
	b.transport, err = transportFor(config.CABundle, endpoint.Scheme == "https")
	if err != nil {
		return nil, err
	}
	lookups := map[spec.Addressing]minio.BucketLookupType{
		"":                 minio.BucketLookupAuto,
		spec.AddressByPath: minio.BucketLookupPath,
		spec.AddressByHost: minio.BucketLookupDNS,
	}
	b.client, err = minio.New(strings.ToLower(endpoint.Host), &minio.Options{
		Creds:  credentials.NewStaticV4(b.accessKey, b.secretKey, b.sessionToken),
		Secure: endpoint.Scheme == "https", Region: config.Region, MaxRetries: attempts,
		Transport: b.transport, BucketLookup: lookups[config.Addressing],
	})
	if err != nil {
		return nil, invalid
	}
	return b, nil
}

func transportFor(caBundle string, secure bool) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(secure)
	if err != nil || !secure || caBundle == "" {
		return transport, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("read the system's CAs: %w", err)
	}
	// Validation has made sure that it holds a certificate.
	roots.AppendCertsFromPEM([]byte(caBundle))
	transport.TLSClientConfig.RootCAs = roots
	return transport, nil
}

func (*bucket) label() string { return PlaceS3 }

func (b *bucket) path(name string) string { return "s3://" + b.config.Bucket + "/" + b.prefix + name }

func (b *bucket) files(ctx context.Context, prefix string) (files []file, err error) {
	err = b.call(ctx, "list", "", func(ctx context.Context) error {
		for object := range b.client.ListObjectsIter(ctx, b.config.Bucket,
			minio.ListObjectsOptions{Prefix: b.prefix + prefix}) {
			if object.Err != nil {
				return object.Err
			}
			if f, is := dataFile(strings.TrimPrefix(object.Key, b.prefix)); is {
				f.size = object.Size
				f.modified = object.LastModified
				files = append(files, f)
			}
		}
		return ctx.Err() // the iterator can end early without saying so
	})
	return files, err
}

func (b *bucket) read(ctx context.Context, name string, to io.Writer) error {
	w := &watchedWriter{ctx: ctx, to: to}
	err := b.call(ctx, "read", name, func(ctx context.Context) error {
		body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.config.Bucket, b.prefix+name,
			minio.GetObjectOptions{})
		if err != nil {
			return err
		}
		defer body.Close()
		_, err = io.Copy(w, body)
		return err
	})
	if w.err != nil {
		return w.err
	}
	return err
}

// put is atomic: S3 shows an object only once all of it has arrived.
func (b *bucket) put(ctx context.Context, name string, from io.Reader, size int64) error {
	return b.call(ctx, "write", name, func(ctx context.Context) error {
		_, err := b.client.PutObject(ctx, b.config.Bucket, b.prefix+name, from, size,
			minio.PutObjectOptions{SendContentMd5: true})
		return err
	})
}

func (b *bucket) remove(ctx context.Context, name string) error {
	err := b.call(ctx, "delete", name, func(ctx context.Context) error {
		return b.client.RemoveObject(ctx, b.config.Bucket, b.prefix+name, minio.RemoveObjectOptions{})
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// call gives a request its deadline, and its error a remedy and no secret.
func (b *bucket) call(ctx context.Context, verb, name string, request func(context.Context) error) error {
	what := fmt.Sprintf("%s %s at %s", verb, b.path(name), b.config.Endpoint)
	variables := b.config.AccessKey.FromEnv + " and " + b.config.SecretKey.FromEnv
	// Not an error in Open, so that local snapshots can be used without the keys.
	if b.accessKey == "" || b.secretKey == "" {
		return &bucketError{text: what + ": the access key or the secret key is empty; set " + variables}
	}
	timeout := requestTimeout
	if _, isData := dataFile(name); isData && verb != "delete" {
		timeout = transferTimeout
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := request(limited)
	if err == nil {
		return nil
	}
	failure, remedy := &bucketError{cause: ctx.Err()}, "check the endpoint and that it can be reached"
	switch minio.ToErrorResponse(err).Code {
	case minio.NoSuchKey:
		failure.cause, remedy = fs.ErrNotExist, "try again"
	case minio.NoSuchBucket:
		remedy = "create the bucket, or correct its name"
	case minio.AccessDenied, "InvalidAccessKeyId", "SignatureDoesNotMatch":
		remedy = "check " + variables + ", and that they may list, read, write and delete there"
	case "AuthorizationHeaderMalformed", "PermanentRedirect", "InvalidRegion":
		remedy = "check the region"
	case "RequestTimeTooSkewed":
		remedy = "set this machine's clock"
	case "ExpiredToken", "InvalidToken", "InvalidTokenId":
		remedy = "get new temporary keys, and give their token with sessionToken"
	}
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		remedy = "give its CA with caBundle"
	}
	// Servers repeat keys in their messages.
	said := redact.Values(err.Error(), []string{b.accessKey, b.secretKey, b.sessionToken})
	failure.text = fmt.Sprintf("%s: %s; %s", what, strings.TrimSuffix(said, "."), remedy)
	return failure
}

// bucketError does not wrap the client's error, which may hold a key.
type bucketError struct {
	text  string
	cause error
}

func (e *bucketError) Error() string { return e.text }
func (e *bucketError) Unwrap() error { return e.cause }
