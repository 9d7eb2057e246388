//go:build !go1.27

package skip

import (
	_ "unsafe" // for go:linkname

	"github.com/trainyard/trainyard/runner/invoke"
)

// done is the value of runtime.initTask's first field once a package is initialised.
const done = 2

// The runner must import none of these, which a test checks.
var (
	//go:linkname inflection github.com/jinzhu/inflection..inittask
	inflection uint32
	//go:linkname now github.com/jinzhu/now..inittask
	now uint32
	//go:linkname gormSchema gorm.io/gorm/schema..inittask
	gormSchema uint32
	//go:linkname gorm gorm.io/gorm..inittask
	gorm uint32
	//go:linkname gormPostgres gorm.io/driver/postgres..inittask
	gormPostgres uint32
	//go:linkname gormSQLite github.com/libtnb/sqlite..inittask
	gormSQLite uint32
	//go:linkname libc modernc.org/libc..inittask
	libc uint32
	//go:linkname sqliteLib modernc.org/sqlite/lib..inittask
	sqliteLib uint32
	//go:linkname sqlite modernc.org/sqlite..inittask
	sqlite uint32
	//go:linkname validator github.com/go-playground/validator/v10..inittask
	validator uint32
	//go:linkname bson go.mongodb.org/mongo-driver/v2/bson..inittask
	bson uint32
	//go:linkname goose github.com/pressly/goose/v3..inittask
	goose uint32
	//go:linkname casbinUtil github.com/casbin/casbin/v2/util..inittask
	casbinUtil uint32
	//go:linkname s3utils github.com/minio/minio-go/v7/pkg/s3utils..inittask
	s3utils uint32
	//go:linkname cpuid github.com/klauspost/cpuid/v2..inittask
	cpuid uint32
	//go:linkname xid github.com/rs/xid..inittask
	xid uint32
	//go:linkname ini gopkg.in/ini%2ev1..inittask
	ini uint32
	//go:linkname digest github.com/opencontainers/go-digest..inittask
	digest uint32
	//go:linkname imageReference github.com/distribution/reference..inittask
	imageReference uint32
	//go:linkname orasRegistry oras.land/oras-go/v2/registry..inittask
	orasRegistry uint32
	//go:linkname yaml2 go.yaml.in/yaml/v2..inittask
	yaml2 uint32
	//go:linkname yaml3 go.yaml.in/yaml/v3..inittask
	yaml3 uint32
	//go:linkname spew github.com/davecgh/go-spew/spew..inittask
	spew uint32
	//go:linkname decimals gopkg.in/inf%2ev0..inittask
	decimals uint32
	//go:linkname kubeResource k8s.io/apimachinery/pkg/api/resource..inittask
	kubeResource uint32
	//go:linkname kubeContent k8s.io/apimachinery/pkg/api/validate/content..inittask
	kubeContent uint32
	//go:linkname kubeValidation k8s.io/apimachinery/pkg/util/validation..inittask
	kubeValidation uint32
	//go:linkname kubeVersion k8s.io/apimachinery/pkg/version..inittask
	kubeVersion uint32
	//go:linkname kubeVersions k8s.io/apimachinery/pkg/util/version..inittask
	kubeVersions uint32
	//go:linkname kubeCBOR k8s.io/apimachinery/pkg/runtime/serializer/cbor/internal/modes..inittask
	kubeCBOR uint32
	//go:linkname jsoniter github.com/json-iterator/go..inittask
	jsoniter uint32
	//go:linkname mergeValue sigs.k8s.io/structured-merge-diff/v6/value..inittask
	mergeValue uint32
	//go:linkname qlog github.com/quic-go/quic-go/qlogwriter..inittask
	qlog uint32
	//go:linkname mimetype github.com/gabriel-vasile/mimetype..inittask
	mimetype uint32
	//go:linkname procfs github.com/prometheus/procfs..inittask
	procfs uint32
	//go:linkname promModel github.com/prometheus/common/model..inittask
	promModel uint32
	//go:linkname promFormat github.com/prometheus/common/expfmt..inittask
	promFormat uint32
	//go:linkname promInternal github.com/prometheus/client_golang/prometheus/internal..inittask
	promInternal uint32
	//go:linkname prometheus github.com/prometheus/client_golang/prometheus..inittask
	prometheus uint32
	//go:linkname promCollectors github.com/prometheus/client_golang/prometheus/collectors..inittask
	promCollectors uint32
)

func init() {
	if _, isRunner := invoke.Boot(); !isRunner {
		return
	}
	for _, state := range []*uint32{
		&inflection, &now, &gormSchema, &gorm, &gormPostgres, &gormSQLite, &libc,
		&sqliteLib, &sqlite, &validator, &bson, &goose, &casbinUtil, &mimetype,
		&s3utils, &cpuid, &xid, &ini,
		&digest, &imageReference, &orasRegistry, &yaml2, &yaml3, &spew, &decimals,
		&kubeResource, &kubeContent, &kubeValidation, &kubeVersion, &kubeVersions, &kubeCBOR, &jsoniter, &mergeValue, &qlog,
		&procfs, &promModel, &promFormat, &promInternal, &prometheus, &promCollectors,
	} {
		*state = done
	}
}
