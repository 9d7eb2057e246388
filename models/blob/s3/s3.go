// Package s3 is a bucket in S3-compatible storage. It uses only the keys that
// it is given, and never looks for others.
package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/trainyard/trainyard/models"
)

const (
	// requestTimeout covers all tries for an object, which has a few megabytes at most.
	requestTimeout = 30 * time.Second
	tries          = 3
)

// ErrRefused is an answer that time will not change: the settings are wrong.
var ErrRefused = errors.New("the S3 storage refused")

// Config says where the objects go.
type Config struct {
	// URL is https://HOST/BUCKET, with a folder after it if the bucket is shared.
	URL string
	// Region is asked of the storage if it is empty.
	Region               string
	AccessKey, SecretKey string
}

// Bucket is a models.Bucket.
type Bucket struct {
	client       minio.Core
	name, folder string
}

// New checks the settings, and connects to nothing. No error repeats the URL,
// into which someone may have put keys.
func New(config Config) (*Bucket, error) {
	address, err := url.Parse(config.URL)
	if err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Host == "" || address.RawQuery+address.Fragment != "" {
		return nil, errors.New("must be https://HOST/BUCKET, such as https://s3.eu-west-1.amazonaws.com/trainyard")
	}
	if address.User != nil {
		return nil, errors.New("must hold no keys; they have settings of their own")
	}
	name, folder, _ := strings.Cut(strings.Trim(address.Path, "/"), "/")
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, fmt.Errorf("must name the bucket after the host, as in https://HOST/BUCKET: %w", err)
	}
	if config.AccessKey == "" || config.SecretKey == "" {
		return nil, errors.New("needs TRAINYARD_S3_ACCESS_KEY and TRAINYARD_S3_SECRET_KEY")
	}
	client, err := minio.NewCore(address.Host, &minio.Options{
		Creds: credentials.NewStaticV4(config.AccessKey, config.SecretKey, ""), Secure: address.Scheme == "https",
		Region: config.Region, MaxRetries: tries,
	})
	if err != nil {
		return nil, fmt.Errorf("is not valid: %w", err)
	}
	return &Bucket{client: *client, name: name, folder: folder}, nil
}

// Put stores an object, whose checksum the storage verifies.
func (b *Bucket) Put(ctx context.Context, name string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := b.client.Client.PutObject(ctx, b.name, path.Join(b.folder, name), bytes.NewReader(data), int64(len(data)),
		minio.PutObjectOptions{SendContentMd5: true, DisableMultipart: true})
	return explain("put", name, err)
}

// Get returns an object.
func (b *Bucket) Get(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, _, _, err := b.client.GetObject(ctx, b.name, path.Join(b.folder, name), minio.GetObjectOptions{})
	if err != nil {
		return nil, explain("get", name, err)
	}
	data, err := io.ReadAll(body)
	return data, explain("get", name, errors.Join(err, body.Close()))
}

// Delete deletes an object, if there is one.
func (b *Bucket) Delete(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := explain("delete", name, b.client.RemoveObject(ctx, b.name, path.Join(b.folder, name), minio.RemoveObjectOptions{}))
	if errors.Is(err, models.ErrObjectLost) {
		return nil
	}
	return err
}

func explain(verb, name string, err error) error {
	answer := minio.ToErrorResponse(err)
	switch status := answer.StatusCode; {
	case err == nil:
		return nil
	case answer.Code == minio.NoSuchKey:
		return fmt.Errorf("%w: %s", models.ErrObjectLost, name)
	case status >= http.StatusMultipleChoices && status <= http.StatusMethodNotAllowed && answer.Code != "RequestTimeout":
		return fmt.Errorf("%w to %s %s (%s): %w", ErrRefused, verb, name, answer.Code, err)
	}
	return fmt.Errorf("%s %s in the S3 storage: %w", verb, name, err)
}
