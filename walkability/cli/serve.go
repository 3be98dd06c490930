package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"elasticd.io/elasticd/walkability"
	"elasticd.io/elasticd/walkability/gis"
	"elasticd.io/elasticd/walkability/queue"
	"elasticd.io/elasticd/walkability/service"
)

// secret comes from a file or the environment, since anyone can read a command line.
type secret struct{ flag, variable, file string }

func (s *secret) addFlag(cmd *cobra.Command, what string) {
	cmd.Flags().StringVar(&s.file, s.flag, "", fmt.Sprintf("a file with the token %s (default: $%s)", what, s.variable))
}

func (s *secret) read() (string, error) {
	const shortest = 16
	token := os.Getenv(s.variable)
	if s.file != "" {
		text, err := os.ReadFile(s.file)
		if err != nil {
			return "", err
		}
		token = string(text)
	}
	if token = strings.TrimSpace(token); len(token) < shortest && (token != "" || s.file != "") {
		return "", fmt.Errorf("the token in %s needs %d characters or more: make one with openssl rand -hex 16", cmp.Or(s.file, s.variable), shortest)
	}
	return token, nil
}

func brokerSecret() secret {
	return secret{flag: "broker-token-file", variable: "WALKABILITY_BROKER_TOKEN"}
}

type serving struct {
	sources                            gis.Sources
	listen, data, broker, brokerListen string
	token, brokerToken                 secret
	workers                            int
}

func serveCommand() *cobra.Command {
	s := serving{token: secret{flag: "token-file", variable: "WALKABILITY_TOKEN"}, brokerToken: brokerSecret()}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Score uploaded points against one city, through a web page and an HTTP API",
		Example: `  walkability serve --roads roads.geojson --population population.geojson --population-field population \
    --land-use landuse.geojson --land-use-field category`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd) },
	}
	addCityFlags(cmd, &s.sources)
	flags := cmd.Flags()
	flags.StringVar(&s.listen, "listen", "127.0.0.1:8080", "the address to serve on; any but loopback needs a token")
	s.token.addFlag(cmd, "that users must give")
	flags.IntVar(&s.workers, "workers", runtime.GOMAXPROCS(0), "threads that score in this process")
	flags.StringVar(&s.data, "data", "walkability-data", "the folder for the embedded broker's jobs and results")
	flags.StringVar(&s.brokerListen, "broker-listen", "", "the address at which workers reach the embedded broker; it needs a broker token")
	flags.StringVar(&s.broker, "broker", "", "the URL of a NATS server with JetStream, to use instead")
	s.brokerToken.addFlag(cmd, "of the broker")
	cmd.MarkFlagsMutuallyExclusive("broker", "broker-listen")
	return cmd
}

func (s *serving) tokens() (token, brokerToken string, err error) {
	token, err = s.token.read()
	brokerToken, errBroker := s.brokerToken.read()
	switch host, _, _ := net.SplitHostPort(s.listen); {
	case err != nil || errBroker != nil:
		err = cmp.Or(err, errBroker)
	case token == "" && !service.Loopback(host):
		err = fmt.Errorf("%s is open to other machines, so users need a token: set %s, or give --%s", s.listen, s.token.variable, s.token.flag)
	case brokerToken == "" && s.brokerListen != "":
		err = fmt.Errorf("--broker-listen needs a token for workers: set %s, or give --%s", s.brokerToken.variable, s.brokerToken.flag)
	case token != "" && token == brokerToken:
		err = errors.New("the users' token must differ from the broker's, which opens everyone's jobs")
	case s.workers == 0 && s.broker == "" && s.brokerListen == "":
		err = errors.New("with --workers 0 nothing would score: give --broker-listen or --broker too")
	}
	return token, brokerToken, cmp.Or(err, checkThreads(s.workers))
}

func (s *serving) run(cmd *cobra.Command) error {
	token, brokerToken, err := s.tokens()
	if err != nil {
		return err
	}
	city, frame, err := loadCity(cmd, s.sources)
	if err != nil {
		return err
	}
	index, err := walkability.NewIndex(city)
	if err != nil {
		return err
	}
	connect := func() (*queue.Queue, error) { return queue.Connect(s.broker, brokerToken) }
	if s.broker == "" {
		broker, err := queue.StartBroker(s.data, s.brokerListen, brokerToken)
		if err != nil {
			return err
		}
		defer broker.Stop()
		connect = broker.Connect
	}
	q, err := connect()
	if err != nil {
		return err
	}
	defer q.Close()

	front := service.New(q, index, frame, service.UsualLimits)
	// An outside broker may come up later.
	if err := front.Prepare(cmd.Context()); err != nil && s.broker == "" {
		return err
	}
	ctx, stop := context.WithCancel(cmd.Context())
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() { front.Maintain(ctx) })
	background.Go(func() { q.Work(ctx, s.workers) })
	return s.serve(cmd, front.Handler(token))
}

func (s *serving) serve(cmd *cobra.Command, handler http.Handler) error {
	listener, err := net.Listen("tcp", s.listen)
	if err != nil {
		return fmt.Errorf("%w; give another --listen", err)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "serving on http://%s\n", listener.Addr())
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 30 * time.Second, ReadTimeout: 5 * time.Minute, WriteTimeout: 30 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-cmd.Context().Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

func workerCommand() *cobra.Command {
	var url string
	var threads int
	brokerToken := brokerSecret()
	cmd := &cobra.Command{
		Use:     "worker",
		Short:   "Score chunks from a service's queue; it needs no files",
		Example: "  WALKABILITY_BROKER_TOKEN=... walkability worker --broker nats://server:4222",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			token, err := brokerToken.read()
			if err := cmp.Or(err, checkThreads(threads)); err != nil {
				return err
			}
			q, err := queue.Connect(url, token)
			if err != nil {
				return err
			}
			defer q.Close()
			q.Work(cmd.Context(), cmp.Or(threads, runtime.GOMAXPROCS(0)))
			return nil
		},
	}
	cmd.Flags().StringVar(&url, "broker", "", "the broker's URL")
	brokerToken.addFlag(cmd, "of the broker")
	cmd.Flags().IntVar(&threads, "threads", 0, "threads to use (default: one for each CPU)")
	require(cmd, "broker")
	return cmd
}
