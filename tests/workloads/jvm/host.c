/*
 * usage: host OPTION... CASE CASE
 * Runs JavaCases in a JVM of its own, and exits at SIGQUIT as many servers do.
 */
#include <jni.h>
#include <signal.h>
#include <unistd.h>

#define MAX_OPTIONS 8

int main(int argc, char **argv)
{
    JavaVMOption options[MAX_OPTIONS];
    JavaVMInitArgs arguments = {JNI_VERSION_10, 0, options, JNI_FALSE};
    JavaVM *jvm;
    JNIEnv *java;

    for (int i = 1; i < argc - 2 && i <= MAX_OPTIONS; i++)
        options[arguments.nOptions++] = (JavaVMOption){argv[i], NULL};
    if (argc < 3 || JNI_CreateJavaVM(&jvm, (void **)&java, &arguments) != JNI_OK ||
        signal(SIGQUIT, _exit) == SIG_ERR)
        return 1;
    jclass cases = (*java)->FindClass(java, "JavaCases");
    jmethodID start = (*java)->GetStaticMethodID(java, cases, "main", "([Ljava/lang/String;)V");
    jobjectArray words =
        (*java)->NewObjectArray(java, 2, (*java)->FindClass(java, "java/lang/String"), NULL);
    for (int i = 0; i < 2; i++)
        (*java)->SetObjectArrayElement(java, words, i,
                                       (*java)->NewStringUTF(java, argv[argc - 2 + i]));
    (*java)->CallStaticVoidMethod(java, cases, start, words);
    return 0;
}
