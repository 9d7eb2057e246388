package kubernetes

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const flattenAdvice = "put its contents in the kubeconfig, as kubectl config view --minify --flatten does"

// parseKubeconfig reads a kubeconfig that came through the API. Whoever sent it
// must not get to run the server's programs, or to have its files sent anywhere.
func parseKubeconfig(text string) (*rest.Config, error) {
	file, err := clientcmd.Load([]byte(text))
	if err != nil {
		// The parser's own words may quote a credential.
		return nil, errors.New("is not a kubeconfig; give the file's text, not its path")
	}
	// Before anything else, since even the library's validation opens the files.
	for name, user := range file.AuthInfos {
		switch {
		case user.Exec != nil || user.AuthProvider != nil:
			return nil, fmt.Errorf("has the user %q sign in through a command or a plug-in, which the server does not run; give a service account's token", name)
		case user.ClientCertificate != "" || user.ClientKey != "" || user.TokenFile != "":
			return nil, fmt.Errorf("names a file for the user %q; %s", name, flattenAdvice)
		}
	}
	for name, cluster := range file.Clusters {
		if cluster.CertificateAuthority != "" {
			return nil, fmt.Errorf("names a file for the cluster %q; %s", name, flattenAdvice)
		}
	}
	if file.CurrentContext == "" && len(file.Contexts) == 1 {
		for name := range file.Contexts {
			file.CurrentContext = name
		}
	}
	if context := file.Contexts[file.CurrentContext]; context == nil || file.Clusters[context.Cluster] == nil {
		return nil, errors.New("needs a current-context that names one of its clusters")
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("is not complete: %w", err)
	}
	if !strings.HasPrefix(config.Host, "https://") {
		return nil, errors.New("must name a server that starts with https://")
	}
	if _, err := rest.TLSConfigFor(config); err != nil {
		return nil, fmt.Errorf("has unusable certificates: %w", err)
	}
	return config, nil
}

func (s *Settings) restConfig() (*rest.Config, error) {
	if !s.InCluster {
		config, err := parseKubeconfig(s.Kubeconfig)
		if err != nil {
			err = fmt.Errorf("the kubeconfig %w", err)
		}
		return config, err
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		err = fmt.Errorf("in_cluster is set, but the server is not in a pod with a service account; give a kubeconfig: %w", err)
	}
	return config, err
}
