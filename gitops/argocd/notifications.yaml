# A patch: kubectl -n argocd patch configmap argocd-notifications-cm --patch-file gitops/argocd/notifications.yaml
# A webhook's headers are static, so the event is a structured one.
# Argo CD takes $podmend-token from the key podmend-token of its Secret argocd-notifications-secret.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-notifications-cm
data:
  service.webhook.podmend: |
    url: http://podmend.podmend.svc.cluster.local
    headers:
      - name: Content-Type
        value: application/cloudevents+json
      - name: Authorization
        value: Bearer $podmend-token
  trigger.on-sync-succeeded-podmend: |
    - when: app.status.operationState != nil and app.status.operationState.phase in ['Succeeded']
      oncePer: app.status.operationState.finishedAt
      send: [podmend-sync-succeeded]
  template.podmend-sync-succeeded: |
    webhook:
      podmend:
        method: POST
        body: |
          {{- $app := .app.metadata.name }}
          {{- if ne .app.metadata.namespace "argocd" }}{{ $app = printf "%s_%s" .app.metadata.namespace $app }}{{ end }}
          {{- $sync := .app.status.operationState.syncResult }}
          {
            "specversion": "1.0",
            "type": "dev.podmend.sync.succeeded",
            "source": "argocd",
            "id": {{ printf "%s/%s" $app .app.status.operationState.finishedAt | toJson }},
            "datacontenttype": "application/json",
            "data": {"app": {{ toJson $app }}, "revision": {{ $sync.revision | default (join "," $sync.revisions) | toJson }}}
          }
