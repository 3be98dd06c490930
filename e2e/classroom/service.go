package classroom

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/e2e/lab"
)

const serviceName = "walkability"

// service stands in for kube-proxy. It takes the Service's ports on the lab's bridge, and relays to a ready endpoint.
type service struct {
	// endpoints maps the names of ports to addresses.
	endpoints atomic.Pointer[map[string]string]
}

// startService relays until ctx ends.
func startService(ctx context.Context, cluster client.Client) error {
	var shipped corev1.Service
	if err := cluster.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: serviceName}, &shipped); err != nil {
		return err
	}
	s := &service{}
	s.endpoints.Store(&map[string]string{})
	go wait.UntilWithContext(ctx, func(ctx context.Context) { s.follow(ctx, cluster) }, 250*time.Millisecond)
	for _, port := range shipped.Spec.Ports {
		listener, err := net.Listen("tcp", hostPort(lab.BridgeIP, port.Port))
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { _ = listener.Close() })
		go s.accept(listener, port.Name)
	}
	return nil
}

func (s *service) follow(ctx context.Context, cluster client.Client) {
	var found discoveryv1.EndpointSliceList
	if cluster.List(ctx, &found, client.InNamespace(Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: serviceName}) != nil {
		return
	}
	endpoints := map[string]string{}
	for _, slice := range found.Items {
		for _, endpoint := range slice.Endpoints {
			for _, port := range slice.Ports {
				if *endpoint.Conditions.Ready {
					endpoints[*port.Name] = hostPort(endpoint.Addresses[0], *port.Port)
				}
			}
		}
	}
	s.endpoints.Store(&endpoints)
}

func (s *service) accept(listener net.Listener, port string) {
	for {
		connection, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			go relay(connection, (*s.endpoints.Load())[port])
		}
	}
}

func relay(from net.Conn, address string) {
	defer from.Close()
	to, err := net.DialTimeout("tcp", address, 10*time.Second)
	if err != nil {
		return
	}
	go func() {
		defer to.Close()
		_, _ = io.Copy(to, from)
	}()
	_, _ = io.Copy(from, to)
}

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }
