# Whoever reaches Ray's ports with its token can run code, so few may try.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: engine}
spec:
  podSelector: {matchLabels: {app: engine}}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {app: engine}}}]
    - from:
        - podSelector: {matchExpressions: [{key: app, operator: In, values: [web, worker]}]}
      ports: [{port: 8001}]
    - from: # the operator, which deploys through the dashboard and checks the proxy
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kuberay-system}}
      ports: [{port: 8265}, {port: 8001}]
