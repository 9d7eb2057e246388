package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/blob/s3"
)

// bucketPatience bounds how long a silent bucket holds up the start.
const bucketPatience = 10 * time.Second

// s3Config is the settings for keeping logs and code in S3-compatible storage.
type s3Config struct {
	s3.Config
	// bucket is what check makes of the above, or nil if there is none.
	bucket models.Bucket
}

var s3Flags = []string{"s3-url", "s3-region"}

func (c *s3Config) declare(s *pflag.FlagSet) {
	s.StringVar(&c.URL, "s3-url", "", "keep logs and code in the S3 bucket at this `URL`, https://HOST/BUCKET[/FOLDER] (default: in the database)")
	s.StringVar(&c.Region, "s3-region", "", "the bucket's `region` (default: what the storage says)")
	s.StringVar(&c.AccessKey, "s3-access-key", "", "") // no flags, like the other secrets
	s.StringVar(&c.SecretKey, "s3-secret-key", "", "")
}

func (c *s3Config) check(problems *jobspec.Problems) {
	c.AccessKey, c.SecretKey = strings.TrimSpace(c.AccessKey), strings.TrimSpace(c.SecretKey)
	if c.URL == "" {
		if cmp.Or(c.Region, c.AccessKey, c.SecretKey) != "" {
			problems.Add("s3-url", "is required by the other s3 settings")
		}
	} else if bucket, err := s3.New(c.Config); err != nil {
		problems.Add("s3-url", "%v", err)
	} else {
		c.bucket = bucket
	}
}

// attach refuses settings that are wrong. A bucket that is only away must not keep the server down.
func (c *s3Config) attach(ctx context.Context, db *models.DB) error {
	db.UseBucket(c.bucket)
	ctx, cancel := context.WithTimeout(ctx, bucketPatience)
	defer cancel()
	err := db.CheckBucket(ctx)
	if errors.Is(err, models.ErrObjectLost) {
		return fmt.Errorf("%s lacks this installation's objects; give the --s3-url that it had, or copy the objects there: %w", c.URL, err)
	}
	if c.bucket == nil {
		return err
	}
	if err == nil {
		err = db.TryBucket(ctx)
	}
	if errors.Is(err, s3.ErrRefused) {
		return fmt.Errorf("cannot use %s; check that the bucket exists, its region, and that the keys may put, get and delete:\n%w", c.URL, err)
	} else if err != nil {
		slog.Warn("cannot reach the bucket; what is in it cannot be read, and new logs and code stay in the database for now", "error", err)
	}
	return nil
}
