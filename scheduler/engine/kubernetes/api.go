package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	authorization "k8s.io/api/authorization/v1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// A gang of 1,000 instances is 2,000 requests. The API server has its own fair queues.
const (
	requestsPerSecond = 200
	requestBurst      = 400
)

// api speaks the three groups that the engine needs. The typed clients would
// link all groups into the binary, which is also every job's runner.
type api struct {
	host                            string
	http                            *http.Client
	core, networking, authorization *rest.RESTClient
	parameters                      runtime.ParameterCodec
}

func newAPI(config *rest.Config) (*api, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(core.AddToScheme(scheme), networking.AddToScheme(scheme), authorization.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config.UserAgent, config.WarningHandler = "trainyard", rest.NoWarnings{}
	config.QPS, config.Burst = requestsPerSecond, requestBurst
	config.ContentType = runtime.ContentTypeProtobuf
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	group := func(path string, version schema.GroupVersion) *rest.RESTClient {
		config := *config
		config.APIPath, config.GroupVersion = path, &version
		client, failure := rest.RESTClientForConfigAndClient(&config, shared)
		err = errors.Join(err, failure)
		return client
	}
	a := &api{
		host: config.Host, http: shared, parameters: runtime.NewParameterCodec(scheme),
		core:          group("/api", core.SchemeGroupVersion),
		networking:    group("/apis", networking.SchemeGroupVersion),
		authorization: group("/apis", authorization.SchemeGroupVersion),
	}
	return a, err
}

func (a *api) get(ctx context.Context, resource, namespace, name string, into runtime.Object) error {
	return a.core.Get().NamespaceIfScoped(namespace, namespace != "").Resource(resource).Name(name).Do(ctx).Into(into)
}

// list asks the API server itself, in all namespaces if none is named.
func (a *api) list(ctx context.Context, resource, namespace, selector string, into runtime.Object) error {
	return a.core.Get().Namespace(namespace).Resource(resource).Param("labelSelector", selector).Do(ctx).Into(into)
}

// create replaces object with what the cluster has made of it.
func (a *api) create(ctx context.Context, resource, namespace string, object runtime.Object, dryRun ...string) error {
	return a.core.Post().NamespaceIfScoped(namespace, namespace != "").Resource(resource).
		VersionedParams(&meta.CreateOptions{DryRun: dryRun}, a.parameters).Body(object).Do(ctx).Into(object)
}

// createOnce is content with an object that an earlier call has made.
func (a *api) createOnce(ctx context.Context, resource, namespace string, object runtime.Object, dryRun ...string) error {
	if err := a.create(ctx, resource, namespace, object, dryRun...); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

func (a *api) annotate(ctx context.Context, service *core.Service, key, value string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, key, value)
	return a.core.Patch(types.MergePatchType).Namespace(service.Namespace).Resource("services").Name(service.Name).Body(patch).Do(ctx).Error()
}

// remove is content with an object that is gone. A pod gets the shortest grace
// there is: with none, it would vanish before its node had confirmed its end.
func (a *api) remove(ctx context.Context, resource, namespace, name string) error {
	err := a.core.Delete().Namespace(namespace).Resource(resource).Name(name).Param("gracePeriodSeconds", "1").Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
