# Only the reference jobs link GDAL. Everything else is static.
export CGO_ENABLED := 0
JOBS := ./fusion/... ./walkability/... ./cmd/pestarfm ./cmd/walkability
CONTROL_PLANE = $(filter-out $(shell $(GO_PACKAGES) $(JOBS)),$(shell $(GO_PACKAGES) ./...))
GO_PACKAGES := go list -e -find -f '{{.Dir}}'
WITH_GDAL := CGO_ENABLED=1

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/elasticd
CONTROLLER_GEN := $(CACHE)/bin/controller-gen
LINTERS := $(CACHE)/linters/bin
SHELL_SCRIPTS = $(shell grep -rlIE '^.!/bin/(ba)?sh' . --exclude-dir=.git --exclude='*.go' --exclude='*.md')

# One lab at a time, since tests measure CPU; never cached, since Go cannot see what a lab depends on.
LAB_TEST := go test -C e2e -p 1 -count 1 -timeout 45m
# The first scenarios run one by one and mostly wait, which leaves room for the tests of Heat.
SIDE_BY_SIDE := ./cloud/... ./scenarios

.PHONY: build jobs package gdal generate lint test e2e demo bench lab

build: jobs
	go build -o bin/ ./cmd/elastic...

jobs: gdal
	$(WITH_GDAL) go build -o bin/ $(filter ./cmd/%,$(JOBS))

package: jobs
	go run -C e2e ./cmd/package

gdal:
	@.ci/install-packages gdal-config=libgdal-dev pkg-config=pkgconf g++=g++

generate: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) object crd:allowDangerousTypes=true paths=./api/... output:crd:artifacts:config=manifests/crds

lint: gdal
	.ci/install-linters $(CACHE)
	go vet $(CONTROL_PLANE)
	$(WITH_GDAL) go vet $(JOBS)
	go vet -C e2e ./...
	$(LINTERS)/golangci-lint run $(CONTROL_PLANE)
	$(WITH_GDAL) $(LINTERS)/golangci-lint run $(JOBS)
	cd e2e && $(LINTERS)/golangci-lint run ./...
	$(LINTERS)/shellcheck $(SHELL_SCRIPTS)
	$(LINTERS)/ruff check --no-cache .
	$(LINTERS)/ruff format --no-cache --check .

test: package
	@.ci/install-packages chromium=chromium
	go test $(CONTROL_PLANE)
	$(WITH_GDAL) go test $(JOBS)
	$(LAB_TEST) -p 2 $(SIDE_BY_SIDE)
	$(LAB_TEST) $(filter-out $(shell cd e2e && $(GO_PACKAGES) $(SIDE_BY_SIDE)),$(shell cd e2e && $(GO_PACKAGES) ./...))

# Leaves out the lab's own tests, which would boot one more lab whatever RUN says.
e2e: package
	$(LAB_TEST) -v -run '$(value RUN)' $$(go list -C e2e ./... | grep -v /e2e/lab)

demo:
	@go run -C e2e ./cmd/demo

bench: $(if $(filter fusion% walkability%,$(NAME)),jobs) $(if $(filter walkability-class,$(NAME)),package)
	@$(if $(filter fusion,$(NAME)),.ci/install-packages gdal_translate=gdal-bin)
	@go run -C e2e ./cmd/bench $(NAME)

lab:
	@go run -C e2e ./cmd/lab $(FLAGS)

$(CONTROLLER_GEN):
	GOBIN=$(@D) go install sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0
